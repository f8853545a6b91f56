apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: kvm-descheduler
spec:
  schedulingDomain: nova
  type: detector
  description: Finds the VMs that wait too long for a CPU.
  detectors:
    - name: avoid_high_steal_pct
      params:
        - {key: maxStealPctOverObservedTimeSpan, floatValue: 20.0}
