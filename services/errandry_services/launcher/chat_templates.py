"""Chat templates, in Ollama's notation, for the architectures that Ollama has none for."""

# The model's own template with reasoning off, less the line with today's date, which would spoil cached prompts.
# As there, nothing closes the system message.
_SMOLLM3 = """<|im_start|>system
## Metadata

Knowledge Cutoff Date: June 2025
Reasoning Mode: /no_think

## Custom Instructions

{{ if .System }}{{ .System }}{{ else }}You are a helpful AI assistant.{{ end }}

{{ $open := false }}
{{- range $i, $message := .Messages }}
{{- if eq .Role "assistant" }}<|im_start|>assistant
<think>

</think>
{{ .Content }}{{ $open = eq (len (slice $.Messages $i)) 1 }}{{ if not $open }}<|im_end|>
{{ end }}
{{- else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}
{{- end }}
{{- if not $open }}<|im_start|>assistant
<think>

</think>
{{ end }}"""

TEMPLATES = {"SmolLM3ForCausalLM": _SMOLLM3}
