name_for_system: repair
extends: house_style
definition_for_system: The resident reports something that is broken
final_instruction: Send somebody, and write a work order
examples: [The tap in my kitchen is leaking, My heating has broken down]
model: priced
summarize: true
infos_to_extract:
  - info_name: flat
    description: The flat's number
    pattern: "^[0-9]+[A-F]$"
    question: {en: "Which flat?", fr: "Quel appartement ?"}
  - {info_name: trade, description: Who is needed, choices: [plumber, electrician]}
  - {info_name: visit, description: The day of the visit, type: date}
  - {info_name: budget, description: The most to spend, type: number, minimum: 0, maximum: 900, required: false}
output_schema:
  type: object
  properties:
    urgent: {type: boolean, description: Whether somebody is in danger}
  required: [urgent]
tools:
  - {tool_name: send_worker}
  - {tool_name: remind}
