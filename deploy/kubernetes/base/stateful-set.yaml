apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tenfold
spec:
  serviceName: tenfold
  replicas: 1
  podManagementPolicy: Parallel
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
        # Moving the pod would lose its tensors.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tenfold
          image: tenfold:cpu
          env:
            - {name: TENFOLD_TLS_CERT, value: /etc/tenfold/tls/tls.crt}
            - {name: TENFOLD_TLS_KEY, value: /etc/tenfold/tls/tls.key}
            - {name: TENFOLD_TOKENS_FILE, value: /etc/tenfold/tokens/tokens}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          # The server starts a thread for each of these cores, and takes 75% of the memory.
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {cpu: "4", memory: 16Gi}
          # Kubernetes' own gRPC probe cannot speak TLS.
          startupProbe:
            exec: &health
              command: [tenfold, --server, "unix:/tmp/tenfold.socket", health]
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 120
          readinessProbe:
            exec: *health
            periodSeconds: 10
            timeoutSeconds: 10
          # A restart loses every tensor, so only five minutes of failure bring one.
          livenessProbe:
            exec: *health
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/tenfold/tls, readOnly: true}
            - {name: tokens, mountPath: /etc/tenfold/tokens, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tls
          secret: {secretName: tenfold-tls, defaultMode: 0440}
        - name: tokens
          secret: {secretName: tenfold-tokens, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
