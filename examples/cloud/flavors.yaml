# What users can ask for. `moorage why --fix` picks the largest that fits from these.
apiVersion: v1
kind: List
items:
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: g.c2.m4}
    spec: {vcpus: 2, memoryMB: 4096}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: g.c2.m8}
    spec: {vcpus: 2, memoryMB: 8192}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: g.c4.m16}
    spec: {vcpus: 4, memoryMB: 16384}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: g.c8.m32}
    spec: {vcpus: 8, memoryMB: 32768}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: g.c16.m64}
    spec: {vcpus: 16, memoryMB: 65536}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: m.c32.m256}
    spec: {vcpus: 32, memoryMB: 262144}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: m.c32.m512}
    spec: {vcpus: 32, memoryMB: 524288}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: db.c4.m32}
    spec: {vcpus: 4, memoryMB: 32768}
  # These three are the flavor group v2, of which a project can buy a commitment.
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: v2.c4.m16}
    spec:
      vcpus: 4
      memoryMB: 16384
      extraSpecs: {"capabilities:hypervisor_type": QEMU, "quota:hw_version": v2}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: v2.c8.m32}
    spec:
      vcpus: 8
      memoryMB: 32768
      extraSpecs: {"capabilities:hypervisor_type": QEMU, "quota:hw_version": v2}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: v2.c16.m64}
    spec:
      vcpus: 16
      memoryMB: 65536
      extraSpecs: {"capabilities:hypervisor_type": QEMU, "quota:hw_version": v2}
  # One asks Cyborg for an accelerator, and one asks Placement for a virtual GPU.
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: a.c16.m128}
    spec:
      vcpus: 16
      memoryMB: 131072
      extraSpecs: {"accel:device_profile": gpu}
  - apiVersion: moorage.dev/v1alpha1
    kind: Flavor
    metadata: {name: gpu.c8.m64}
    spec:
      vcpus: 8
      memoryMB: 65536
      extraSpecs: {"resources:VGPU": "1", "trait:CUSTOM_A100": required}
