# Room that project "ledger" has paid for, and nobody else may use.
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: ledger-slot-0
spec:
  type: CommittedResourceReservation
  availabilityZone: az-a
  resources: {cpu: 16, memory: 64Gi}
  targetHost: quay-04
  committedResourceReservation: {projectID: ledger, resourceGroup: v2}
status:
  host: quay-04
  conditions:
    - {type: Ready, status: "True"}
