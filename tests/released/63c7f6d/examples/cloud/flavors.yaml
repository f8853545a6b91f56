# What users can ask for. `moorage why --fix` picks the largest that fits from these.
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: g.c2.m8}
spec: {vcpus: 2, memoryMB: 8192}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: g.c4.m16}
spec: {vcpus: 4, memoryMB: 16384}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: g.c8.m32}
spec: {vcpus: 8, memoryMB: 32768}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: g.c16.m64}
spec: {vcpus: 16, memoryMB: 65536}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: m.c32.m256}
spec: {vcpus: 32, memoryMB: 262144}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: m.c32.m512}
spec: {vcpus: 32, memoryMB: 524288}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: v2.c16.m64}
spec: {vcpus: 16, memoryMB: 65536, extraSpecs: {"quota:hw_version": v2}}
---
apiVersion: moorage.dev/v1alpha1
kind: Flavor
metadata: {name: a.c16.m128}
spec: {vcpus: 16, memoryMB: 131072, extraSpecs: {"accel:device_profile": gpu}}
