{{- define "dragoman.name" -}}
{{- ternary .Release.Name (printf "%s-dragoman" .Release.Name) (contains "dragoman" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "dragoman.labels" -}}
app.kubernetes.io/name: dragoman
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dragoman.metadata" -}}
name: {{ include "dragoman.name" . }}
labels: {{- include "dragoman.labels" . | nindent 2 }}
{{- end }}
