apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: pods-scheduler
spec:
  schedulingDomain: pods
  type: filter-weigher
  description: Packs pods onto the fullest node that can take them.
  filters:
    - name: noop
    - name: nodeavailable
    - name: taint
    - name: nodeaffinity
    - name: podantiaffinity
    - name: nodecapacity
  weighers:
    - name: binpack
