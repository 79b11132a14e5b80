apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: tenfold, newTag: cuda}
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: tenfold
      spec:
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: tenfold
                env:
                  # So that a missing GPU stops the server, rather than going unnoticed.
                  - {name: TENFOLD_DEVICES, value: "cpu,cuda:0"}
                resources:
                  limits: {nvidia.com/gpu: 1}
