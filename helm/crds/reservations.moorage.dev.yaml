# Generated from the models by `make schemas`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reservations.moorage.dev
spec:
  group: moorage.dev
  scope: Namespaced
  names:
    kind: Reservation
    plural: reservations
    shortNames:
    - mres
    categories:
    - moorage
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Type
      jsonPath: .spec.type
      type: string
      priority: 0
    - name: Host
      jsonPath: .spec.targetHost
      type: string
      priority: 0
    - name: CPU
      jsonPath: .spec.resources.cpu
      type: string
      priority: 0
    - name: Memory
      jsonPath: .spec.resources.memory
      type: string
      priority: 0
    - name: Ready
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      type: string
      priority: 0
    - name: Ends
      jsonPath: .spec.endTime
      type: string
      priority: 0
    - name: VM
      jsonPath: .spec.inFlightReservation.vmID
      type: string
      priority: 1
    - name: Project
      jsonPath: .spec.*.projectID
      type: string
      priority: 1
    - name: Reason
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      type: string
      priority: 1
    selectableFields:
    - jsonPath: .spec.type
    - jsonPath: .spec.targetHost
    - jsonPath: .spec.inFlightReservation.vmID
    schema:
      openAPIV3Schema:
        type: object
        description: 'Room that is promised on a host. A copy: editing it changes nothing.'
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              type:
                type: string
              availabilityZone:
                type: string
              resources:
                type: object
                properties:
                  cpu:
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              claim:
                type: object
                properties:
                  allocations:
                    type: array
                    items:
                      type: object
                      required:
                      - resource
                      - amount
                      properties:
                        provider:
                          type: string
                          description: If absent, any of the host's providers.
                        resource:
                          type: string
                        amount:
                          type: integer
                        shared:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
                  cells:
                    type: array
                    items:
                      type: object
                      required:
                      - cell
                      properties:
                        cell:
                          type: integer
                        vcpus:
                          type: integer
                        pcpus:
                          type: integer
                        memoryMB:
                          type: integer
                        pageKb:
                          type: integer
                      x-kubernetes-preserve-unknown-fields: true
                  devices:
                    type: array
                    items:
                      type: object
                      required:
                      - count
                      properties:
                        vendorId:
                          type: string
                        productId:
                          type: string
                        deviceType:
                          type: string
                          description: type-PCI, type-PF, type-VF or vdpa.
                        numaCell:
                          type: integer
                        tags:
                          type: object
                          additionalProperties:
                            type: string
                          x-kubernetes-map-type: atomic
                        count:
                          type: integer
                      x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
                description: The providers, cells and devices that it takes.
                x-kubernetes-map-type: atomic
              startTime:
                type: string
                format: date-time
              endTime:
                type: string
                format: date-time
              targetHost:
                type: string
              committedResourceReservation:
                type: object
                properties:
                  projectID:
                    type: string
                  resourceGroup:
                    type: string
                  resourceName:
                    type: string
                  commitmentUUID:
                    type: string
                  domainID:
                    type: string
                  creator:
                    type: string
                  allocations:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        resources:
                          type: object
                          properties:
                            cpu:
                              x-kubernetes-preserve-unknown-fields: true
                            memory:
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-map-type: atomic
                        creationTimestamp:
                          type: string
                          format: date-time
                      x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              failoverReservation:
                type: object
                properties:
                  resourceGroup:
                    type: string
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              inFlightReservation:
                type: object
                properties:
                  vmID:
                    type: string
                  projectID:
                    type: string
                  intent:
                    type: string
                  flavor:
                    type: string
                  flavorGroup:
                    type: string
                  group:
                    type: string
                  requestID:
                    type: string
                  origins:
                    type: array
                    items:
                      type: string
                  outsideInventory:
                    type: boolean
                  fromNova:
                    type: boolean
                  claimedAt:
                    type: string
                    format: date-time
                  profile:
                    type: object
                    required:
                    - flavor
                    properties:
                      flavor:
                        type: object
                        required:
                        - vcpus
                        - memoryMB
                        properties:
                          vcpus:
                            type: integer
                          memoryMB:
                            type: integer
                          extraSpecs:
                            type: object
                            additionalProperties:
                              type: string
                            x-kubernetes-map-type: atomic
                          diskGB:
                            type: integer
                            description: The root disk.
                          ephemeralGB:
                            type: integer
                          swapMB:
                            type: integer
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-map-type: atomic
                      image:
                        type: object
                        properties:
                          id:
                            type: string
                          diskFormat:
                            type: string
                          properties:
                            type: object
                            additionalProperties:
                              type: string
                            x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-map-type: atomic
                      bootFromVolume:
                        type: boolean
                      schedulerHints:
                        type: object
                        additionalProperties:
                          type: array
                          items:
                            type: string
                        x-kubernetes-map-type: atomic
                      unchecked:
                        type: array
                        description: Its other needs, in words.
                        items:
                          type: string
                      groupPolicy:
                        type: string
                      maxServerPerHost:
                        type: integer
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              podReservation:
                type: object
                properties:
                  instance:
                    type: string
                  namespace:
                    type: string
                  pod:
                    type: string
                  uid:
                    type: string
                  requests:
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-map-type: atomic
                  requestID:
                    type: string
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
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
              host:
                type: string
              committedResourceReservation:
                type: object
                properties:
                  allocations:
                    type: object
                    additionalProperties:
                      type: string
                    x-kubernetes-map-type: atomic
                  lastChanged:
                    type: string
                    format: date-time
                  acknowledgedAt:
                    type: string
                    format: date-time
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
              failoverReservation:
                type: object
                properties:
                  allocations:
                    type: object
                    additionalProperties:
                      type: string
                    x-kubernetes-map-type: atomic
                  lastChanged:
                    type: string
                    format: date-time
                  acknowledgedAt:
                    type: string
                    format: date-time
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-map-type: atomic
            x-kubernetes-preserve-unknown-fields: true
