# Project "ledger" has paid for 64 GiB of flavor group v2.
apiVersion: cortex.cloud/v1alpha1
kind: CommittedResource
metadata:
  name: commitment-ledger-v2
spec:
  commitmentUUID: ledger-v2
  projectID: ledger
  availabilityZone: az-a
  flavorGroupName: v2
  resourceType: memory
  amount: 64Gi
  state: confirmed
---
# Its slot: room that nobody else may use.
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: commitment-ledger-v2-0
spec:
  type: CommittedResourceReservation
  availabilityZone: az-a
  resources: {cpu: 16, memory: 64Gi}
  targetHost: quay-04
  committedResourceReservation:
    {projectID: ledger, resourceGroup: v2, resourceName: v2.c16.m64, commitmentUUID: ledger-v2}
status:
  host: quay-04
  conditions:
    - {type: Ready, status: "True"}
---
# Room for orders-db or stock-db if its host dies. They run on different hosts, so they share it.
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: failover-databases
spec:
  type: FailoverReservation
  availabilityZone: az-a
  resources: {cpu: 4, memory: 32Gi}
  targetHost: quay-02
  failoverReservation: {resourceGroup: db.c4.m32}
status:
  host: quay-02
  conditions:
    - {type: Ready, status: "True"}
  failoverReservation:
    allocations:
      32b45494-5475-59d3-8a63-d1f62df2b416: quay-01
      730c5af8-eded-59c3-a585-26c62b7b64c5: quay-03
