---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata:
  name: db.small
spec:
  vcpus: 4
  memoryMB: 16384
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata:
  name: large
spec:
  vcpus: 8
  memoryMB: 32768
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata:
  name: small
spec:
  vcpus: 4
  memoryMB: 16384
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata:
  name: tiny
spec:
  vcpus: 1
  memoryMB: 1024
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata:
  name: v2.large
spec:
  vcpus: 16
  memoryMB: 65536
  extraSpecs:
    quota:hw_version: v2
    capabilities:hypervisor_type: QEMU
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata:
  name: v2.small
spec:
  vcpus: 4
  memoryMB: 16384
  extraSpecs:
    quota:hw_version: v2
    capabilities:hypervisor_type: QEMU
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h01
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '4'
    memory: 16Gi
  instances:
  - id: grown
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h02
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '4'
    memory: 16Gi
  instances:
  - id: resizing
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h03
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '4'
    memory: 16Gi
  instances:
  - id: migrated
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h04
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '4'
    memory: 16Gi
  instances:
  - id: db-1
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h05
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '4'
    memory: 16Gi
  instances:
  - id: db-2
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h06
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '6'
    memory: 12Gi
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h07
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '7'
    memory: 14Gi
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h08
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '8'
    memory: 16Gi
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h09
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '9'
    memory: 18Gi
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h10
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '10'
    memory: 20Gi
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h11
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '11'
    memory: 22Gi
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: h12
  labels:
    topology.kubernetes.io/zone: az-a
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '12'
    memory: 24Gi
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: "kai-\xF8"
  labels:
    topology.kubernetes.io/zone: az-b
    rack: '010'
spec:
  allowedProjects:
  - acme
status:
  capacity:
    cpu: '128'
    memory: 256Gi
  allocation:
    cpu: '0'
    memory: '0'
  traits:
  - CUSTOM_FAST
  - HW_CPU_X86_AVX2
  aggregates:
  - uuid: agg-1
    metadata:
      filter_tenant_id: acme
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
    supportedCpuModes:
    - mode/custom
    supportedFeatures:
    - sev
    supportedDevices:
    - video
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: retired
  labels:
    topology.kubernetes.io/zone: az-b
spec: {}
status:
  capacity:
    cpu: '64'
    memory: 256Gi
  allocation:
    cpu: '0'
    memory: '0'
  capabilities:
    cpuArch: x86_64
  domainCapabilities:
    hypervisorType: kvm
  novaService:
    disabled: true
    forcedDown: false
    reportedAt: '2025-01-01T00:00:08.925000Z'
---
apiVersion: cortex.cloud/v1alpha1
kind: Knowledge
metadata:
  name: kvm-libvirt-domain-cpu-steal-pct
spec: {}
status:
  raw:
    features:
    - InstanceUUID: db-1
      Host: h04
      MaxStealTimePct: 31.5
  rawLength: 1
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: moorage.dev/v1alpha1
kind: VirtualMachine
metadata:
  name: confirmed
spec:
  host: h06
  project: acme
  flavor: v2.small
  resources:
    cpu: '4'
    memory: 16Gi
status:
  since: '2025-01-01T00:00:08.200000Z'
  flavorGroup: v2
  createdAt: '2025-01-01T00:00:08.200000Z'
---
apiVersion: moorage.dev/v1alpha1
kind: VirtualMachine
metadata:
  name: db-1
spec:
  host: h04
  project: shop
  flavor: db.small
  resources:
    cpu: '4'
    memory: 16Gi
status:
  since: '2025-01-01T00:00:06.881000Z'
  seen: true
  createdAt: '2025-01-01T00:00:06.881000Z'
---
apiVersion: moorage.dev/v1alpha1
kind: VirtualMachine
metadata:
  name: db-2
spec:
  host: h05
  project: shop
  flavor: db.small
  resources:
    cpu: '4'
    memory: 16Gi
status:
  since: '2025-01-01T00:00:06.881000Z'
  seen: true
  createdAt: '2025-01-01T00:00:06.881000Z'
---
apiVersion: moorage.dev/v1alpha1
kind: VirtualMachine
metadata:
  name: grown
spec:
  host: h01
  project: shop
  flavor: large
  resources:
    cpu: '8'
    memory: 32Gi
status:
  since: '2025-01-01T00:00:08.553000Z'
  seen: true
  resizeSource:
    host: h01
    resources:
      cpu: '4'
      memory: 16Gi
    seen: true
  counted:
    cpu: '4'
    memory: 16Gi
  createdAt: '2025-01-01T00:00:06.881000Z'
---
apiVersion: moorage.dev/v1alpha1
kind: VirtualMachine
metadata:
  name: landed
spec:
  host: h02
  project: shop
  flavor: small
  resources:
    cpu: '4'
    memory: 16Gi
status:
  since: '2025-01-01T07:00:07.767000Z'
  createdAt: '2025-01-01T07:00:07.767000Z'
---
apiVersion: moorage.dev/v1alpha1
kind: VirtualMachine
metadata:
  name: migrated
spec:
  host: h07
  project: shop
  flavor: small
  resources:
    cpu: '4'
    memory: 16Gi
status:
  since: '2025-01-01T00:00:08.726000Z'
  origins:
  - h03
  createdAt: '2025-01-01T00:00:06.881000Z'
---
apiVersion: moorage.dev/v1alpha1
kind: VirtualMachine
metadata:
  name: packed
spec:
  host: h06
  project: shop
  flavor: small
  resources:
    cpu: '4'
    memory: 16Gi
status:
  since: '2025-01-01T00:00:08.480000Z'
  reportedAt: '2025-01-01T00:00:00Z'
  createdAt: '2025-01-01T00:00:08.480000Z'
---
apiVersion: moorage.dev/v1alpha1
kind: VirtualMachine
metadata:
  name: resizing
spec:
  host: h06
  project: shop
  flavor: large
  resources:
    cpu: '8'
    memory: 32Gi
status:
  since: '2025-01-01T00:00:08.645000Z'
  origins:
  - h02
  resizeSource:
    host: h02
    resources:
      cpu: '4'
      memory: 16Gi
    seen: true
  createdAt: '2025-01-01T00:00:06.881000Z'
---
apiVersion: cortex.cloud/v1alpha1
kind: CommittedResource
metadata:
  name: commitment-memory-1
spec:
  commitmentUUID: memory-1
  schedulingDomain: nova
  projectID: acme
  domainID: domain-1
  availabilityZone: az-a
  flavorGroupName: v2
  resourceType: memory
  amount: 80Gi
  state: confirmed
  endTime: '2099-01-01T00:00:00Z'
  allowRejection: true
status:
  acceptedSpec:
    commitmentUUID: memory-1
    schedulingDomain: nova
    projectID: acme
    domainID: domain-1
    availabilityZone: az-a
    flavorGroupName: v2
    resourceType: memory
    amount: 80Gi
    state: confirmed
    endTime: '2099-01-01T00:00:00Z'
    allowRejection: true
  acceptedAt: '2025-01-01T00:00:07.964000Z'
  assignedInstances:
  - confirmed
  usedResources:
    cpu: '4'
    memory: 16Gi
  lastUsageReconcileAt: '2025-01-01T00:00:08.200000Z'
  conditions:
  - type: Ready
    status: 'True'
    reason: Accepted
    message: It has 2 slots on 1 host.
    lastTransitionTime: '2025-01-01T00:00:07.964000Z'
---
apiVersion: cortex.cloud/v1alpha1
kind: CommittedResource
metadata:
  name: commitment-planned-1
spec:
  commitmentUUID: planned-1
  schedulingDomain: nova
  projectID: acme
  domainID: domain-1
  availabilityZone: az-a
  flavorGroupName: v2
  resourceType: memory
  amount: 16Gi
  state: planned
  endTime: '2099-01-01T00:00:00Z'
  allowRejection: true
status:
  usedResources:
    cpu: '0'
    memory: '0'
  conditions:
  - type: Ready
    status: 'False'
    reason: Planned
    message: Nothing is reserved yet.
    lastTransitionTime: '2025-01-01T00:00:07.964000Z'
---
apiVersion: cortex.cloud/v1alpha1
kind: ProjectQuota
metadata:
  name: quota-acme-az-a
spec:
  projectID: acme
  availabilityZone: az-a
  quota:
    hw_version_v2_ram: 512
    hw_version_v2_cores: 128
status:
  totalUsage:
    hw_version_v2_ram: 16
    hw_version_v2_cores: 4
    hw_version_v2_instances: 1
  paygUsage:
    hw_version_v2_ram: 0
    hw_version_v2_cores: 4
    hw_version_v2_instances: 1
  lastReconcileAt: '2025-01-01T00:00:08.200000Z'
---
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: commitment-memory-1-0
spec:
  type: CommittedResourceReservation
  schedulingDomain: nova
  availabilityZone: az-a
  resources:
    cpu: '16'
    memory: 64Gi
  endTime: '2099-01-01T00:00:00Z'
  targetHost: h06
  committedResourceReservation:
    projectID: acme
    resourceGroup: v2
    resourceName: v2.large
    commitmentUUID: memory-1
    domainID: domain-1
    creator: moorage
    allocations:
      pending:
        resources:
          cpu: '4'
          memory: 16Gi
        creationTimestamp: '2025-01-01T00:00:08.240000Z'
status:
  host: h06
  conditions:
  - type: Ready
    status: 'True'
    reason: ReservationActive
    lastTransitionTime: '2025-01-01T00:00:07.964000Z'
  committedResourceReservation:
    allocations: {}
---
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: commitment-memory-1-1
spec:
  type: CommittedResourceReservation
  schedulingDomain: nova
  availabilityZone: az-a
  resources:
    cpu: '4'
    memory: 16Gi
  endTime: '2099-01-01T00:00:00Z'
  targetHost: h06
  committedResourceReservation:
    projectID: acme
    resourceGroup: v2
    resourceName: v2.small
    commitmentUUID: memory-1
    domainID: domain-1
    creator: moorage
    allocations:
      confirmed:
        resources:
          cpu: '4'
          memory: 16Gi
        creationTimestamp: '2025-01-01T00:00:08.161000Z'
status:
  host: h06
  conditions:
  - type: Ready
    status: 'True'
    reason: ReservationActive
    lastTransitionTime: '2025-01-01T00:00:07.964000Z'
  committedResourceReservation:
    allocations:
      confirmed: h06
---
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: failover-8189de41dc54
spec:
  type: FailoverReservation
  schedulingDomain: nova
  availabilityZone: az-a
  resources:
    cpu: '4'
    memory: 16Gi
  startTime: '2025-01-01T00:00:07.096000Z'
  targetHost: h06
  failoverReservation:
    resourceGroup: db.small
status:
  host: h06
  conditions:
  - type: Ready
    status: 'True'
    reason: ReservationActive
    lastTransitionTime: '2025-01-01T00:00:07.096000Z'
  failoverReservation:
    allocations:
      db-1: h04
      db-2: h05
    lastChanged: '2025-01-01T00:00:07.113000Z'
    acknowledgedAt: '2025-02-01T00:00:08.377000Z'
---
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: hold-from-nova-5e98e95e43
spec:
  type: InFlightReservation
  schedulingDomain: nova
  availabilityZone: az-a
  resources:
    cpu: '4'
    memory: 16Gi
  startTime: '2025-01-01T00:00:08.381000Z'
  endTime: '2056-09-09T01:46:48.381000Z'
  targetHost: h07
  inFlightReservation:
    vmID: from-nova
    projectID: p1
    intent: create
    flavor: f
    requestID: req-1
---
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: "hold-gr\xF6\xDFer-\u03BB-2c400361b3"
spec:
  type: InFlightReservation
  schedulingDomain: nova
  availabilityZone: az-b
  resources:
    cpu: '4'
    memory: 16Gi
  startTime: '2025-01-01T07:00:07.613000Z'
  endTime: '2056-09-09T08:46:47.613000Z'
  targetHost: "kai-\xF8"
  inFlightReservation:
    vmID: "gr\xF6\xDFer-\u03BB"
    projectID: acme
    intent: create
    flavor: small
---
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: hold-held-9bc40344ac
spec:
  type: InFlightReservation
  schedulingDomain: nova
  availabilityZone: az-b
  resources:
    cpu: '4'
    memory: 16Gi
  startTime: '2025-01-01T00:00:08.289000Z'
  endTime: '2056-09-09T01:46:48.289000Z'
  targetHost: retired
  inFlightReservation:
    vmID: held
    projectID: shop
    intent: create
    flavor: small
    group: web
    requestID: req-held
---
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: hold-pending-ca0e67e907
spec:
  type: InFlightReservation
  schedulingDomain: nova
  availabilityZone: az-a
  resources:
    cpu: '4'
    memory: 16Gi
  startTime: '2025-01-01T00:00:08.240000Z'
  endTime: '2056-09-09T01:46:48.240000Z'
  targetHost: h06
  inFlightReservation:
    vmID: pending
    projectID: acme
    intent: create
    flavor: v2.small
    flavorGroup: v2
---
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: maintenance
spec:
  type: Maintenance
  schedulingDomain: nova
  resources:
    cpu: '2'
    memory: 8Gi
  targetHost: h12
status:
  host: h12
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: cortex.cloud/v1alpha1
kind: Reservation
metadata:
  name: pod-abc95114a8814fe87b6b
spec:
  type: PodReservation
  schedulingDomain: pods
  resources:
    cpu: '1'
    memory: 1Gi
  startTime: '2025-01-01T00:00:09.099000Z'
  endTime: '2056-09-09T01:46:49.099000Z'
  targetHost: node-1
  podReservation:
    instance: shop--web
    namespace: shop
    pod: web
    uid: uid-2
    requests:
      cpu: 1000m
      memory: 1Gi
---
apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels:
    disk: ssd
    kubernetes.io/hostname: node-1
spec: {}
status:
  capacity:
    cpu: 4000m
    memory: 16Gi
    pods: '110'
  allocatable:
    cpu: 4000m
    memory: 16Gi
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
spec:
  taints:
  - key: gpu
    value: 'yes'
    effect: NoSchedule
status:
  capacity:
    cpu: 4000m
    example.com/gpu: '2'
    memory: 16Gi
    pods: '110'
  allocatable:
    cpu: 4000m
    example.com/gpu: '2'
    memory: 16Gi
    pods: '110'
  conditions:
  - type: Ready
    status: 'True'
---
apiVersion: v1
kind: Pod
metadata:
  name: shop/bound
  uid: uid-1
spec:
  nodeName: node-1
  containers:
  - resources:
      requests:
        cpu: 500m
        memory: 1Gi
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchExpressions:
          - key: app
            operator: In
            values:
            - db
        namespaces:
        - shop
---
apiVersion: compute.ironcore.dev/v1alpha1
kind: MachinePool
metadata:
  name: pool-1
  labels:
    site: a
spec: {}
status:
  availableMachineClasses:
  - name: small
---
apiVersion: compute.ironcore.dev/v1alpha1
kind: MachinePool
metadata:
  name: pool-2
spec:
  taints:
  - key: spare
    value: 'yes'
    effect: NoSchedule
