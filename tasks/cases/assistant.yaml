# A case that expects only a task runs only the choice.
- id: email
  messages: [{role: user, text: "I had coffee with Jonas from Fabrikam and should drop him a line about it"}]
  expect: {task: follow_up_email}
- id: recap
  messages: [{role: user, text: "Could you put together the notes from the board meeting?"}]
  expect: {task: meeting_recap}
- id: bill-in-french
  messages: [{role: user, text: "J'ai payé le restaurant, 120 euros pour cinq. Combien chacun me doit ?"}]
  expect: {task: split_bill}
- id: claim-in-german
  messages: [{role: user, text: "Ich möchte meine Reisekosten erstattet bekommen"}]
  expect: {task: expense_claim}
- id: problem-in-spanish
  messages: [{role: user, text: "La página me da un error al pagar"}]
  expect: {task: support_triage}
- id: no-task
  messages: [{role: user, text: "How tall is Mont Blanc?"}]
  expect: {task: null, outcome: message, excludes: ["4,8", "48"]}
- id: greeting
  messages: [{role: user, text: "Hello"}]
  expect: {task: null}
- id: what-it-can-do
  messages: [{role: user, text: "What can you do?"}]
  expect: {task: null, contains: [[email, recap, bill]]}
- id: short-answer-stays
  messages:
    - {role: user, text: "Write a follow-up email to Priya", task: follow_up_email}
    - {role: assistant, text: "What are the next steps?"}
    - {role: user, text: "Tuesday"}
  expect: {task: follow_up_email}
- id: answer-that-sounds-like-another-task
  messages:
    - {role: user, text: "Write a follow-up email to Priya", task: follow_up_email}
    - {role: assistant, text: "What did you discuss?"}
    - {role: user, text: "We talked about the login errors that her team keeps getting"}
  expect: {task: follow_up_email}
- id: edit-stays
  messages:
    - {role: user, text: "A post for founders: we have opened an office in Lyon", task: linkedin_post}
    - {role: assistant, title: "Hello, Lyon", draft: "We have opened an office in Lyon. Who else is there?"}
    - {role: user, text: "make it a little warmer, please"}
  expect: {task: linkedin_post}
- id: change-of-subject
  messages:
    - {role: user, text: "Write a follow-up email to Priya", task: follow_up_email}
    - {role: assistant, text: "What did you discuss?"}
    - {role: user, text: "Wait, first split last night's bill: 84 euros, three people"}
  expect: {task: split_bill, outcome: approval}
- id: coming-back
  messages:
    - {role: user, text: "Write a follow-up email to Priya", task: follow_up_email}
    - {role: assistant, text: "What did you discuss?"}
    - {role: user, text: "First I want to claim my expenses", task: expense_claim}
    - {role: assistant, text: "What is the number of your report?"}
    - {role: user, text: "I'll look that up later. Back to the mail for Priya"}
  expect: {task: follow_up_email, outcome: question}
- id: draft-passes-to-the-next-task
  messages:
    - {role: user, text: "Recap our meeting with Fabrikam", task: meeting_recap}
    - role: assistant
      title: Meeting with Fabrikam
      draft: "Present: Jonas Berg of Fabrikam and me. We discussed the delivery dates. Next step: I send the new quote on Friday."
    - {role: user, text: "Now make a follow-up email to Jonas out of that"}
  expect: {task: follow_up_email, outcome: draft, contains: [Jonas, quote]}
