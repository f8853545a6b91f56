apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: cinder-external-scheduler
spec:
  schedulingDomain: cinder
  type: filter-weigher
  description: Has no steps, so Cinder's own weights decide.
