name_for_system: assistant
definition_for_system: You are an assistant for everyday office work.
final_instruction: In two sentences at most, say that you cannot help with this, and what you can help with. If the user only greets you or asks what you do, just say what you can help with.
tasks: [follow_up_email, meeting_recap, linkedin_post, split_bill, expense_claim, support_triage, handbook]
examples: [Hi there, Good morning, "Who are you?", "How can you help me?", Show me what you offer]
greeting: >-
  Tell me what you need. I can write a follow-up email, a meeting recap or a LinkedIn post, split a bill,
  claim your expenses, report a problem, or answer from a sample staff handbook.
icon: 🧭
task_displayed_data:
  - language_code: en
    name_for_user: Assistant
    definition_for_user: Say what you need, and the right task takes it from there.
