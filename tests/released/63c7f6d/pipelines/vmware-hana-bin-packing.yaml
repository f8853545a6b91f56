apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: vmware-hana-bin-packing
spec:
  schedulingDomain: nova
  type: filter-weigher
  description: Has no steps, so Nova's own weights decide.
  ignorePreselection: false
