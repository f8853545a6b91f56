apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: machines-scheduler
spec:
  schedulingDomain: machines
  type: filter-weigher
  description: Takes the first pool by name that the machine may use.
  filters:
    - name: noop
    - name: poolselector
    - name: taint
    - name: machineclass
