# Generated from the models by `make schemas`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: decisions.moorage.dev
spec:
  group: moorage.dev
  scope: Namespaced
  names:
    kind: Decision
    plural: decisions
    shortNames:
    - mdec
    categories:
    - moorage
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Outcome
      jsonPath: .status.outcome
      type: string
      priority: 0
    - name: Host
      jsonPath: .status.host
      type: string
      priority: 0
    - name: Cause
      jsonPath: .status.cause
      type: string
      priority: 0
    - name: Intent
      jsonPath: .status.intent
      type: string
      priority: 0
    - name: Flavor
      jsonPath: .spec.flavor
      type: string
      priority: 0
    - name: Decided
      jsonPath: .status.at
      type: date
      priority: 0
    - name: Project
      jsonPath: .spec.project
      type: string
      priority: 1
    - name: Instance
      jsonPath: .spec.instance
      type: string
      priority: 1
    - name: Why
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      type: string
      priority: 1
    selectableFields:
    - jsonPath: .status.outcome
    - jsonPath: .status.host
    - jsonPath: .spec.project
    - jsonPath: .spec.instance
    schema:
      openAPIV3Schema:
        type: object
        description: 'A VM''s latest decision and those before it. A copy: editing it changes nothing.'
        required:
        - spec
        properties:
          spec:
            type: object
            required:
            - instance
            properties:
              instance:
                type: string
                description: The id of the VM, volume, share, pod or machine.
              project:
                type: string
              zone:
                type: string
              flavor:
                type: string
              vcpus:
                type: integer
              memoryMB:
                type: integer
              group:
                type: string
                description: The id of its server group.
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                      format: date-time
                    observedGeneration:
                      type: integer
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - type
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              id:
                type: string
                description: The decision's id in the journal.
              at:
                type: string
                format: date-time
              outcome:
                type: string
                description: One of placed, passed, no_host, rejected, failed, expired.
              intent:
                type: string
              pipeline:
                type: string
              host:
                type: string
                description: The host that was chosen.
              explanation:
                type: string
                description: Why, in words.
              warnings:
                type: array
                items:
                  type: string
              cause:
                type: string
                description: 'For a refusal or an error: a step''s name or one word.'
              requestID:
                type: string
                description: Nova's id of the request.
              shadow:
                type: boolean
                description: Nova chose for itself; nothing was held.
              topHosts:
                type: array
                description: The three best hosts, best first.
                items:
                  type: string
              candidates:
                type: integer
              funnel:
                type: array
                description: The steps that removed hosts, in order.
                items:
                  type: object
                  required:
                  - step
                  - removed
                  properties:
                    step:
                      type: string
                    removed:
                      type: integer
                  x-kubernetes-preserve-unknown-fields: true
              history:
                type: array
                description: Ten earlier decisions, newest first.
                items:
                  type: object
                  properties:
                    id:
                      type: string
                      description: The decision's id in the journal.
                    at:
                      type: string
                      format: date-time
                    outcome:
                      type: string
                      description: One of placed, passed, no_host, rejected, failed, expired.
                    intent:
                      type: string
                    pipeline:
                      type: string
                    host:
                      type: string
                      description: The host that was chosen.
                  x-kubernetes-preserve-unknown-fields: true
              hostChain:
                type: string
                description: The hosts that these decisions chose, oldest first.
              loops:
                type: array
                description: Hosts that the VM left and came back to.
                items:
                  type: string
            x-kubernetes-preserve-unknown-fields: true
