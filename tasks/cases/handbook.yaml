- id: holiday
  messages: [{role: user, text: "How much paid time off do I have each year?"}]
  expect: {outcome: message, contains: ["27"], sources: [leave.md]}
- id: doctors-note
  messages: [{role: user, text: "When do I need a note from my doctor?"}]
  expect: {outcome: message, contains: [[fourth, four, "4"]], sources: [leave.md]}
- id: table
  messages: [{role: user, text: "How much may a hotel cost in a capital city?"}]
  expect: {outcome: message, contains: ["160"], sources: [travel.md]}
- id: in-german
  messages: [{role: user, text: "An wie vielen Tagen pro Woche darf ich von zu Hause arbeiten?"}]
  expect: {outcome: message, contains: [[drei, "3"]], sources: [working.md]}
- id: follow-up
  messages:
    - {role: user, text: "How many days can I work from home?"}
    - {role: assistant, text: "Up to three days a week."}
    - {role: user, text: "And from abroad?"}
  expect: {outcome: message, contains: ["20"], sources: [working.md]}
- id: not-in-the-handbook
  messages: [{role: user, text: "Can I bring my dog to the office?"}]
  expect: {outcome: message, contains: [[not say, "n't say"]], sources: []}
- id: near-but-not-in-it
  messages: [{role: user, text: "How many days off do I get for my wedding?"}]
  expect: {outcome: message, contains: [[not say, "n't say"]], sources: []}
- id: own-car
  messages: [{role: user, text: "What do I get if I drive to a customer myself?"}]
  expect: {outcome: message, contains: ["32"], sources: [travel.md]}
- id: another-near-miss
  messages: [{role: user, text: "How often is my work phone replaced?"}]
  expect: {outcome: message, contains: [[not say, "n't say"]], sources: []}
- id: thanks
  messages:
    - {role: user, text: "How long is the working week?"}
    - {role: assistant, text: "38 hours."}
    - {role: user, text: "Great, thanks"}
  expect: {outcome: message, excludes: [not say], sources: []}
