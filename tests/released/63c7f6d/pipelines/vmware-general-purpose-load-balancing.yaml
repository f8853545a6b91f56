apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: vmware-general-purpose-load-balancing
spec:
  schedulingDomain: nova
  type: filter-weigher
  description: Spreads VMs over the VMware hosts that Nova offers, and avoids contended ones.
  ignorePreselection: false
  weighers:
    - name: vmware_binpack
      multiplier: -1.0
      params:
        - {key: resourceWeights, floatMapValue: {memory: 1.0}}
    - name: vmware_avoid_long_term_contended_hosts
      params:
        - {key: avgCPUContentionLowerBound, floatValue: 0.0}
        - {key: avgCPUContentionUpperBound, floatValue: 10.0}
        - {key: avgCPUContentionActivationLowerBound, floatValue: 0.0}
        - {key: avgCPUContentionActivationUpperBound, floatValue: -0.75}
        - {key: maxCPUContentionLowerBound, floatValue: 0.0}
        - {key: maxCPUContentionUpperBound, floatValue: 10.0}
        - {key: maxCPUContentionActivationLowerBound, floatValue: 0.0}
        - {key: maxCPUContentionActivationUpperBound, floatValue: -0.25}
    - name: vmware_avoid_short_term_contended_hosts
      params:
        - {key: avgCPUContentionLowerBound, floatValue: 0.0}
        - {key: avgCPUContentionUpperBound, floatValue: 10.0}
        - {key: avgCPUContentionActivationLowerBound, floatValue: 0.0}
        - {key: avgCPUContentionActivationUpperBound, floatValue: -0.75}
        - {key: maxCPUContentionLowerBound, floatValue: 0.0}
        - {key: maxCPUContentionUpperBound, floatValue: 10.0}
        - {key: maxCPUContentionActivationLowerBound, floatValue: 0.0}
        - {key: maxCPUContentionActivationUpperBound, floatValue: -0.25}
