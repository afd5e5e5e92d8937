{{- if .Values.console.enabled }}
{{- $own := printf "%s:%d" (include "nimbus.address" .) (int .Values.console.port) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nimbus-console
  namespace: nimbus-system
  labels:
    app.kubernetes.io/name: nimbus-console
    app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
spec:
  # Two would keep taking each BMC's one session from each other.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: nimbus-console}
  template:
    metadata:
      labels: {app.kubernetes.io/name: nimbus-console}
    spec:
      serviceAccountName: nimbus-console
      {{- include "nimbus.pod" . | nindent 6 }}
      containers:
        - name: console
          {{- include "nimbus.container" . | nindent 10 }}
          command:
            - nimbus-console
            - {{ print "--listen=" $own | quote }}
            - {{ print "--advertise=" (default $own .Values.console.advertise) | quote }}
          ports:
            - {name: console, containerPort: {{ .Values.console.port }}}
          resources: {requests: {cpu: 50m, memory: 100Mi}}
          volumeMounts:
            - {name: logs, mountPath: /var/lib/nimbus-console}
      volumes:
        - name: logs
          {{- with .Values.console.claimName }}
          persistentVolumeClaim: {claimName: {{ quote . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
{{- end }}
