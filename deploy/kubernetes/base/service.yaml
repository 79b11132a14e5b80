# Headless, since a handle lives on one server. Clients dial a pod:
# tenfold-0.tenfold.NAMESPACE.svc:50051.
apiVersion: v1
kind: Service
metadata:
  name: tenfold
spec:
  clusterIP: None
  ports:
    - {name: grpc, port: 50051}
    - {name: metrics, port: 9464}
