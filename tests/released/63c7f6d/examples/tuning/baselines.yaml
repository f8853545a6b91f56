# The usual rules of thumb, as pipelines to compare with.
apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: spread
spec:
  description: The host with the largest share of its memory left.
  filters:
    - name: filter_has_enough_capacity
  weighers:
    - name: kvm_binpack
      multiplier: -1.0
      params:
        - {key: resourceWeights, floatMapValue: {memory: 1.0}}
---
apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: best-fit
spec:
  description: The host with the smallest shares of its CPU and memory left.
  filters:
    - name: filter_has_enough_capacity
  weighers:
    - name: kvm_binpack
      params:
        - {key: resourceWeights, floatMapValue: {cpu: 1.0, memory: 1.0}}
