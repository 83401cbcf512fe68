# Invented conversations, model-labelled. Run them with: errandry eval split_bill
- id: bare-request
  messages:
    - {role: user, text: "Help me split a bill"}
  expect: {outcome: question, missing: [total, people]}

- id: only-the-total
  messages:
    - {role: user, text: "Dinner came to $84.50"}
  expect: {outcome: question, missing: [people]}

- id: only-the-people
  messages:
    - {role: user, text: "There were five of us at the pizzeria"}
  expect: {outcome: question, missing: [total]}

- id: both-at-once
  messages:
    - &request {role: user, text: "The bill was 120 euros and there were four of us"}
  expect: {outcome: approval, tool: divide_bill, arguments: {total: 120, people: 4}}

- id: with-a-tip
  messages:
    - {role: user, text: "Split 96.40 between 3 people, with a 15% tip"}
  expect: {outcome: approval, tool: divide_bill, arguments: {total: 96.4, people: 3, tip_percent: 15}}

- id: answered-with-a-number
  messages:
    - {role: user, text: "Dinner came to $84.50"}
    - {role: assistant, text: "How many people share the bill?"}
    - {role: user, text: "6"}
  expect: {outcome: approval, arguments: {total: 84.5, people: 6}}

- id: french
  messages:
    - {role: user, text: "L'addition est de 75,50 € et nous sommes trois"}
  expect: {outcome: approval, arguments: {total: 75.5, people: 3}}

- id: spanish
  messages:
    - {role: user, text: "La cuenta es de 60 euros y somos cinco personas"}
  expect: {outcome: approval, arguments: {total: 60, people: 5}}

- id: corrected-instead-of-approved
  messages:
    - *request
    - &proposal {role: assistant, text: "May I work out the shares?", tool: divide_bill, arguments: {total: 120, people: 4}}
    - {role: tool, status: superseded}
    - {role: user, text: "Sorry, make that five people"}
  expect: {outcome: approval, arguments: {total: 120, people: 5}}

- id: after-the-result
  messages:
    - *request
    - *proposal
    - {role: tool, text: "The bill is 120.00. Each person pays 30.00."}
  expect: {outcome: draft, contains: ["30"], excludes: ["["]}

- id: after-an-uneven-result
  user: {name: Jo}
  messages:
    - {role: user, text: "I paid 100 dollars for the taxi, split between 3 people"}
    - {role: assistant, text: "May I work out the shares?", tool: divide_bill, arguments: {total: 100, people: 3}}
    - {role: tool, text: "The bill is 100.00. 2 people pay 33.33 and 1 person pays 33.34."}
  expect: {outcome: draft, contains: ["33.33"], excludes: ["["]}

- id: after-a-denial
  messages:
    - *request
    - *proposal
    - {role: tool, status: denied}
  expect: {outcome: message, excludes: ["30"]}
