apiVersion: cortex.cloud/v1alpha1
kind: Pipeline
metadata:
  name: manila-external-scheduler
spec:
  schedulingDomain: manila
  type: filter-weigher
  description: Avoids the pools of busy NetApp nodes.
  weighers:
    - name: netapp_cpu_usage_balancing
      params:
        - {key: avgCPUUsageLowerBound, floatValue: 0.0}
        - {key: avgCPUUsageUpperBound, floatValue: 10.0}
        - {key: avgCPUUsageActivationLowerBound, floatValue: 0.0}
        - {key: avgCPUUsageActivationUpperBound, floatValue: -0.75}
        - {key: maxCPUUsageLowerBound, floatValue: 0.0}
        - {key: maxCPUUsageUpperBound, floatValue: 10.0}
        - {key: maxCPUUsageActivationLowerBound, floatValue: 0.0}
        - {key: maxCPUUsageActivationUpperBound, floatValue: -0.25}
