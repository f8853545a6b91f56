# Generated from the models by `make schemas`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pipelines.moorage.dev
spec:
  group: moorage.dev
  scope: Namespaced
  names:
    kind: Pipeline
    plural: pipelines
    shortNames:
    - mpipe
    categories:
    - moorage
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      type: string
      priority: 0
    - name: Message
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      type: string
      priority: 0
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        description: The filters and weighers that place a VM. It stands in for any other of its name.
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              schedulingDomain:
                type: string
                enum:
                - nova
                - cinder
                - manila
                - machines
                - pods
              type:
                type: string
                enum:
                - filter-weigher
                - detector
              description:
                type: string
              ignorePreselection:
                type: boolean
              default:
                type: boolean
                description: It takes the place of the shipped pipelines for KVM.
              filters:
                type: array
                items:
                  type: object
                  required: &id001
                  - name
                  properties:
                    name:
                      type: string
                    params:
                      type: array
                      items:
                        type: object
                        required: &id002
                        - key
                        properties:
                          key:
                            type: string
                          stringValue:
                            type: string
                          boolValue:
                            type: boolean
                          intValue:
                            type: integer
                          floatValue:
                            type: number
                          stringListValue:
                            type: array
                            items:
                              type: string
                          floatMapValue:
                            type: object
                            additionalProperties:
                              type: number
                            x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                    multiplier:
                      type: number
                    description:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              weighers:
                type: array
                items:
                  type: object
                  required: *id001
                  properties:
                    name:
                      type: string
                    params:
                      type: array
                      items:
                        type: object
                        required: *id002
                        properties:
                          key:
                            type: string
                          stringValue:
                            type: string
                          boolValue:
                            type: boolean
                          intValue:
                            type: integer
                          floatValue:
                            type: number
                          stringListValue:
                            type: array
                            items:
                              type: string
                          floatMapValue:
                            type: object
                            additionalProperties:
                              type: number
                            x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                    multiplier:
                      type: number
                    description:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              detectors:
                type: array
                items:
                  type: object
                  required: *id001
                  properties:
                    name:
                      type: string
                    params:
                      type: array
                      items:
                        type: object
                        required: *id002
                        properties:
                          key:
                            type: string
                          stringValue:
                            type: string
                          boolValue:
                            type: boolean
                          intValue:
                            type: integer
                          floatValue:
                            type: number
                          stringListValue:
                            type: array
                            items:
                              type: string
                          floatMapValue:
                            type: object
                            additionalProperties:
                              type: number
                            x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                    multiplier:
                      type: number
                    description:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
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
            x-kubernetes-preserve-unknown-fields: true
