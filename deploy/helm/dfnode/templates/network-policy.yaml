{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "dfnode.name" . }}
  labels: {{- include "dfnode.nodeLabels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "dfnode.nodeLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "dfnode.nodeLabels" . | nindent 14 }}
    - ports:
        - {port: 7400, protocol: TCP}
        - {port: 7402, protocol: TCP}
        - {port: 7402, protocol: UDP}
        - {port: 7403, protocol: TCP}
      {{- with .Values.networkPolicy.clients }}
      from:
        - podSelector:
            matchLabels: {{- include "dfnode.labels" $ | nindent 14 }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
