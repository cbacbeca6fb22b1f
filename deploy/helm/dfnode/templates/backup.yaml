{{- if .Values.backup.enabled }}
{{- $name := printf "%s-backup" (include "dfnode.name" .) -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  # A CronJob's name may have 52 characters.
  name: {{ include "dfnode.name" . | trunc 45 | trimSuffix "-" }}-backup
  labels: {{- include "dfnode.labels" . | nindent 4 }}
spec:
  schedule: {{ .Values.backup.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      template:
        metadata:
          labels: {{- include "dfnode.labels" . | nindent 12 }}
            app.kubernetes.io/component: backup
        spec:
          {{- include "dfnode.pod" . | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: backup
              image: {{ include "dfnode.image" . | quote }}
              imagePullPolicy: {{ .Values.image.pullPolicy }}
              args: [snapshot, save, /backups/dfnode.backup, --keep={{ .Values.backup.keep }}, --timeout=2m]
              env:
                - {name: DFNODE_ENDPOINTS, value: {{ include "dfnode.endpoints" . | quote }}}
                {{- if .Values.tls.enabled }}
                - {name: DFNODE_TLS_DIR, value: /tls}
                {{- end }}
              resources: {{- toYaml .Values.backup.resources | nindent 16 }}
              securityContext: {{- include "dfnode.containerSecurity" . | nindent 16 }}
              volumeMounts:
                - {name: backups, mountPath: /backups}
                {{- if .Values.tls.enabled }}
                - {name: tls, mountPath: /tls, readOnly: true}
                {{- end }}
          volumes:
            - name: backups
              persistentVolumeClaim:
                claimName: {{ required "set backup.claim" .Values.backup.claim | quote }}
            {{- if .Values.tls.enabled }}
            - {{- include "dfnode.tlsVolume" (list . (.Values.backup.secretName | default $name) false) | nindent 14 }}
            {{- end }}
{{- end }}
