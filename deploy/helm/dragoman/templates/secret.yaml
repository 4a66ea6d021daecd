{{- if and .Values.apiKeys.values (not .Values.apiKeys.existingSecret) }}
apiVersion: v1
kind: Secret
metadata: {{- include "dragoman.metadata" . | nindent 2 }}
data:
  keys: {{ join "\n" .Values.apiKeys.values | b64enc }}
{{- end }}
