{{/* A StatefulSet's name must leave room in a label for its revision's hash. */}}
{{- define "dfnode.name" -}}
{{- $name := ternary .Release.Name (printf "%s-dfnode" .Release.Name) (contains "dfnode" .Release.Name) -}}
{{- if gt (len $name) 52 }}{{ fail "the release's name is too long: with -dfnode, it may have 52 characters" }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "dfnode.image" -}}
{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ required "set image.tag" .Values.image.tag }}
{{- end }}

{{- define "dfnode.labels" -}}
app.kubernetes.io/name: dfnode
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dfnode.nodeLabels" -}}
{{ include "dfnode.labels" . }}
app.kubernetes.io/component: node
{{- end }}

{{- define "dfnode.exampleLabels" -}}
{{ include "dfnode.labels" . }}
app.kubernetes.io/component: example
{{- end }}

{{/* Every node by name, so that a client moves to another without waiting for a service to notice. */}}
{{- define "dfnode.endpoints" -}}
{{- $name := include "dfnode.name" . -}}
{{- range $i := until (int .Values.replicas) -}}
{{ if $i }},{{ end }}{{ $name }}-{{ $i }}.{{ $name }}-nodes.{{ $.Release.Namespace }}.svc.{{ $.Values.clusterDomain }}:7400
{{- end -}}
{{- end }}

{{/* What both kinds of pod need to meet the "restricted" Pod Security Standard. */}}
{{- define "dfnode.pod" -}}
automountServiceAccountToken: false
# Links would set DFNODE_* variables, which dfnode reads as flags.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  # Volumes and secrets belong to root, and are opened to this group.
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "dfnode.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "dfnode.podIP" -}}
name: POD_IP
valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{- end }}
