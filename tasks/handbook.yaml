name_for_system: handbook
definition_for_system: The user asks what the staff handbook says
final_instruction: Answer in one to three plain sentences, with the handbook's own figures. Write no draft.
knowledge: [sample_handbook]
examples:
  - How many days of holiday do I get?
  - What is the rule on working from home?
  - Who do I tell when I am ill?
  - What does the handbook say about travel?
  - Am I allowed to use my own laptop for work?
greeting: Ask me about leave, working hours, travel or equipment. I answer from a sample handbook.
icon: 📖
task_displayed_data:
  - language_code: en
    name_for_user: Staff handbook
    definition_for_user: Ask a question, and get the handbook's answer with its source.
