apiVersion: 1
providers:
  - {name: manyhop, type: file, options: {path: /etc/grafana/dashboards}}
