# One host with pinned CPUs, huge pages, a virtual GPU and two GPUs for passthrough.
apiVersion: kvm.cloud.sap/v1
kind: Hypervisor
metadata:
  name: c4
  labels: {topology.kubernetes.io/zone: az-a}
status:
  capacity: {cpu: 24, memory: 64Gi}
  allocation: {cpu: 2, memory: 4Gi}
  domainCapabilities: {hypervisorType: kvm}
---
apiVersion: moorage.dev/v1alpha1
kind: ResourceProvider
metadata: {name: c4}
spec:
  inventories:
    VCPU: {total: 4, allocationRatio: 4}
    PCPU: {total: 8}
    MEMORY_MB: {total: 65536}
    DISK_GB: {total: 1000, reserved: 20}
  usages: {PCPU: 2, MEMORY_MB: 4096, DISK_GB: 40}
---
apiVersion: moorage.dev/v1alpha1
kind: ResourceProvider
metadata: {name: c4_pci_0000_84_00_0}
spec:
  host: c4
  parent: c4
  traits: [CUSTOM_A100]
  inventories:
    VGPU: {total: 4}
---
apiVersion: moorage.dev/v1alpha1
kind: HostTopology
metadata: {name: c4}
spec:
  cells:
    - id: 0
      sharedCpus: [0, 1]
      dedicatedCpus: [2, 3, 4, 5]
      pinnedCpus: [2]
      memoryMb: 32768
      usage: {memoryMb: 2048}
      pages:
        - {sizeKb: 4, total: 6815744, used: 524288}
        - {sizeKb: 1048576, total: 6}
    - id: 1
      sharedCpus: [6, 7]
      dedicatedCpus: [8, 9, 10, 11]
      pinnedCpus: [8]
      memoryMb: 32768
      usage: {memoryMb: 2048}
      pages:
        - {sizeKb: 4, total: 6815744, used: 524288}
        - {sizeKb: 1048576, total: 6}
  pciPools:
    - {vendorId: 10de, productId: "2236", deviceType: type-PF, numaCell: 1, free: 2}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: big-disk}
spec: {vcpus: 2, memoryMB: 4096, diskGB: 900}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: huge-pages}
spec: {vcpus: 2, memoryMB: 4096, diskGB: 20, extraSpecs: {"hw:mem_page_size": 1GB}}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: passthrough}
spec: {vcpus: 2, memoryMB: 4096, diskGB: 20, extraSpecs: {"pci_passthrough:alias": "a10:1"}}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: pinned}
spec: {vcpus: 4, memoryMB: 4096, diskGB: 20, extraSpecs: {"hw:cpu_policy": dedicated}}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: vgpu}
spec: {vcpus: 2, memoryMB: 4096, diskGB: 20, extraSpecs: {"resources:VGPU": "1"}}
