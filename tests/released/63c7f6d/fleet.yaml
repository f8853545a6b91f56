kind: List
items:
- kind: Flavor
  metadata: {name: small}
  spec:
    vcpus: 4
    memoryMB: 16384
    extraSpecs: {}
  status: {}
- kind: Flavor
  metadata: {name: large}
  spec:
    vcpus: 8
    memoryMB: 32768
    extraSpecs: {}
  status: {}
- kind: Flavor
  metadata: {name: db.small}
  spec:
    vcpus: 4
    memoryMB: 16384
    extraSpecs: {}
  status: {}
- kind: Flavor
  metadata: {name: v2.small}
  spec:
    vcpus: 4
    memoryMB: 16384
    extraSpecs: {'quota:hw_version': v2, 'capabilities:hypervisor_type': QEMU}
  status: {}
- kind: Flavor
  metadata: {name: v2.large}
  spec:
    vcpus: 16
    memoryMB: 65536
    extraSpecs: {'quota:hw_version': v2, 'capabilities:hypervisor_type': QEMU}
  status: {}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h01
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '4', memory: 16Gi}
    instances:
    - {id: grown}
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h02
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '4', memory: 16Gi}
    instances:
    - {id: resizing}
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h03
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '4', memory: 16Gi}
    instances:
    - {id: migrated}
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h04
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '4', memory: 16Gi}
    instances:
    - {id: db-1}
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h05
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '4', memory: 16Gi}
    instances:
    - {id: db-2}
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h06
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '6', memory: 12Gi}
    instances: []
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h07
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '7', memory: 14Gi}
    instances: []
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h08
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '8', memory: 16Gi}
    instances: []
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h09
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '9', memory: 18Gi}
    instances: []
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h10
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '10', memory: 20Gi}
    instances: []
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h11
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '11', memory: 22Gi}
    instances: []
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: h12
    labels: {topology.kubernetes.io/zone: az-a}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '12', memory: 24Gi}
    instances: []
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: kai-ø
    labels: {topology.kubernetes.io/zone: az-b, rack: '010'}
  spec:
    customTraits: [CUSTOM_FAST]
    allowedProjects: [acme]
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '0', memory: 0Gi}
    instances: []
    capabilities: {cpuArch: x86_64}
    domainCapabilities:
      hypervisorType: kvm
      supportedCpuModes: [mode/custom]
      supportedFeatures: [sev]
      supportedDevices: [video]
    effectiveCapacity: {cpu: '128', memory: 256Gi}
    traits: [HW_CPU_X86_AVX2]
    aggregates:
    - uuid: agg-1
      metadata: {filter_tenant_id: acme}
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: kvm.cloud.sap/v1
  kind: Hypervisor
  metadata:
    name: retired
    labels: {topology.kubernetes.io/zone: az-b}
  spec: {}
  status:
    capacity: {cpu: '64', memory: 256Gi}
    allocation: {cpu: '0', memory: 0Gi}
    instances: []
    capabilities: {cpuArch: x86_64}
    domainCapabilities: {hypervisorType: kvm}
- kind: VirtualMachine
  metadata: {name: grown}
  spec: {host: h01, flavor: small, project: shop}
  status: {}
- kind: VirtualMachine
  metadata: {name: resizing}
  spec: {host: h02, flavor: small, project: shop}
  status: {}
- kind: VirtualMachine
  metadata: {name: migrated}
  spec: {host: h03, flavor: small, project: shop}
  status: {}
- kind: VirtualMachine
  metadata: {name: db-1}
  spec: {host: h04, flavor: db.small, project: shop}
  status: {}
- kind: VirtualMachine
  metadata: {name: db-2}
  spec: {host: h05, flavor: db.small, project: shop}
  status: {}
- kind: Knowledge
  metadata: {name: kvm-libvirt-domain-cpu-steal-pct}
  spec: {}
  status:
    raw:
      features:
      - {InstanceUUID: db-1, Host: h04, MaxStealTimePct: 31.5}
    rawLength: 1
    conditions:
    - {type: Ready, status: 'True'}
- kind: Reservation
  metadata: {name: maintenance}
  spec:
    type: Maintenance
    targetHost: h12
    resources: {cpu: '2', memory: 8Gi}
  status:
    host: h12
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-1
    labels: {disk: ssd, kubernetes.io/hostname: node-1}
  spec:
    taints: []
  status:
    capacity: {cpu: '4', memory: 16Gi, pods: '110'}
    allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Node
  metadata:
    name: node-2
    labels: {}
  spec:
    taints:
    - {key: gpu, value: 'yes', effect: NoSchedule}
  status:
    capacity: {cpu: '4', memory: 16Gi, pods: '110', example.com/gpu: '2'}
    allocatable: {cpu: '4', memory: 16Gi, pods: '110', example.com/gpu: '2'}
    conditions:
    - {type: Ready, status: 'True'}
- apiVersion: v1
  kind: Pod
  metadata:
    name: bound
    namespace: shop
    labels: {}
    uid: uid-1
  spec:
    containers:
    - name: main
      image: none
      resources:
        requests: {cpu: 500m, memory: 1Gi}
        limits: {}
    nodeName: node-1
    affinity:
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {app: db}
- apiVersion: compute.ironcore.dev/v1alpha1
  kind: MachinePool
  metadata:
    name: pool-1
    labels: {site: a}
  spec:
    taints: []
  status:
    availableMachineClasses:
    - {name: small}
- apiVersion: compute.ironcore.dev/v1alpha1
  kind: MachinePool
  metadata:
    name: pool-2
    labels: {}
  spec:
    taints:
    - {key: spare, value: 'yes', effect: NoSchedule}
  status:
    availableMachineClasses: []
