# For `helm test`. A node is ready once a linearizable read through it has succeeded.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "dfnode.name" . }}-test
  labels: {{- include "dfnode.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "dfnode.labels" . | nindent 8 }}
        app.kubernetes.io/component: test
    spec:
      {{- include "dfnode.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: ready
          image: {{ include "dfnode.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - ready
            - --timeout=2m
            - --endpoints={{ include "dfnode.endpoints" . }}
            {{- if .Values.tls.enabled }}
            - --cacert=/tls/ca.crt
            {{- end }}
          securityContext: {{- include "dfnode.containerSecurity" . | nindent 12 }}
          {{- if .Values.tls.enabled }}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: {{ include "dfnode.nodeSecret" . | quote }}
            items: [{key: ca.crt, path: ca.crt}]
            defaultMode: 288 # 0440
          {{- end }}
