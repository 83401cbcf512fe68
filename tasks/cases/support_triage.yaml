# Invented conversations, model-labelled. Run them with: errandry eval support_triage
# A tree's walk begins at its start in every case, so these check where the first message is sent.
- id: charged-twice
  messages:
    - {role: user, text: "I was charged twice for March"}
  expect: {outcome: question, contains: [invoice]}

- id: refund
  messages:
    - {role: user, text: "I cancelled last month and still have not had my refund"}
  expect: {outcome: question, contains: [invoice]}

- id: locked-out
  messages:
    - {role: user, text: "My password stopped working and I am locked out"}
  expect: {outcome: question, contains: [sign in]}

- id: crash
  messages:
    - {role: user, text: "The app crashes when I export a report"}
  expect: {outcome: question, contains: [device]}

- id: something-else
  messages:
    - {role: user, text: "Are you hiring interns this summer?"}
  expect: {outcome: question, contains: [What else]}
