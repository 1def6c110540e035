apiVersion: 1
providers:
  - name: redraft
    type: file
    options: {path: /etc/redraft/dashboards}
