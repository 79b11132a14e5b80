apiVersion: 1
providers:
  - name: tenfold
    type: file
    options:
      path: /etc/grafana/dashboards
