# pier-03 as Placement has it: the host, and two cards with two virtual GPUs each.
apiVersion: moorage.dev/v1alpha1
kind: ResourceProvider
metadata: {name: pier-03}
spec:
  inventories:
    VCPU: {total: 96}
    MEMORY_MB: {total: 524288}
  usages: {VCPU: 16, MEMORY_MB: 131072}
---
apiVersion: moorage.dev/v1alpha1
kind: ResourceProvider
metadata: {name: pier-03_pci_0000_3b_00_0}
spec:
  host: pier-03
  parent: pier-03
  traits: [CUSTOM_A100]
  inventories:
    VGPU: {total: 2}
  usages: {VGPU: 1}
---
apiVersion: moorage.dev/v1alpha1
kind: ResourceProvider
metadata: {name: pier-03_pci_0000_af_00_0}
spec:
  host: pier-03
  parent: pier-03
  traits: [CUSTOM_A100]
  inventories:
    VGPU: {total: 2}
  usages: {VGPU: 1}
