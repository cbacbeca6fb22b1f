apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "dfnode.name" . }}
  labels: {{- include "dfnode.nodeLabels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "dfnode.nodeLabels" . | nindent 6 }}
