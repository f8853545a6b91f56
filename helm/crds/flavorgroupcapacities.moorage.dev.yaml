# Generated from the models by `make schemas`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flavorgroupcapacities.moorage.dev
spec:
  group: moorage.dev
  scope: Namespaced
  names:
    kind: FlavorGroupCapacity
    plural: flavorgroupcapacities
    shortNames:
    - mcap
    categories:
    - moorage
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Group
      jsonPath: .spec.flavorGroup
      type: string
      priority: 0
    - name: Zone
      jsonPath: .spec.availabilityZone
      type: string
      priority: 0
    - name: Free memory
      jsonPath: .status.freeCapacity.memory
      type: string
      priority: 0
    - name: Total memory
      jsonPath: .status.totalCapacity.memory
      type: string
      priority: 0
    - name: Running
      jsonPath: .status.runningInstances
      type: integer
      priority: 0
    - name: Ready
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      type: string
      priority: 0
    - name: Computed
      jsonPath: .status.lastReconcileAt
      type: date
      priority: 0
    - name: Free cores
      jsonPath: .status.freeCapacity.cores
      type: string
      priority: 1
    - name: Committed slots
      jsonPath: .status.committedCapacity
      type: integer
      priority: 1
    selectableFields:
    - jsonPath: .spec.flavorGroup
    - jsonPath: .spec.availabilityZone
    schema:
      openAPIV3Schema:
        type: object
        description: 'What more of a flavor group fits in a zone. A copy: editing it changes nothing.'
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              flavorGroup:
                type: string
              availabilityZone:
                type: string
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
              flavors:
                type: array
                items:
                  type: object
                  required:
                  - flavorName
                  properties:
                    flavorName:
                      type: string
                    totalCapacityVmSlots:
                      type: integer
                    totalCapacityHosts:
                      type: integer
                    placeableVms:
                      type: integer
                    placeableHosts:
                      type: integer
                    limitedBy:
                      type: string
                      description: memory, cores, both, a resource class, numa, pci, or a filter's name.
                    explanation:
                      type: string
                    warnings:
                      type: array
                      description: What the count did not check.
                      items:
                        type: string
                  x-kubernetes-preserve-unknown-fields: true
              smallestFlavorName:
                type: string
              totalCapacity:
                type: object
                properties:
                  cores:
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              freeCapacity:
                type: object
                properties:
                  cores:
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              exclusivelyFreeSlots:
                type: integer
              exclusivelyFreeCapacity:
                type: object
                properties:
                  cores:
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              committedCapacity:
                type: integer
              committedCapacityBytes:
                type: integer
              runningInstances:
                type: integer
              runningResources:
                type: object
                properties:
                  cores:
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              lastReconcileAt:
                type: string
                format: date-time
              validUntil:
                type: string
                format: date-time
                description: After this it counts as unready.
            x-kubernetes-preserve-unknown-fields: true
