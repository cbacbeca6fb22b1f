# Gives each pod its name. Nodes must find each other before any of them is ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "dfnode.name" . }}-nodes
  labels: {{- include "dfnode.nodeLabels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "dfnode.nodeLabels" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7400, targetPort: grpc}
---
# Leads to any ready node: for the status page, and for clients that take one address.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "dfnode.name" . }}
  labels: {{- include "dfnode.nodeLabels" . | nindent 4 }}
spec:
  selector: {{- include "dfnode.nodeLabels" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7400, targetPort: grpc, appProtocol: {{ ternary "tls" "grpc" .Values.tls.enabled }}}
    - {name: http, port: 7403, targetPort: http, appProtocol: {{ ternary "https" "http" .Values.tls.enabled }}}
