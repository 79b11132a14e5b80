# Needs the secrets tenfold-tls and tenfold-tokens, and your own image: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, stateful-set.yaml]
labels:
  - pairs:
      app.kubernetes.io/name: tenfold
    includeSelectors: true
