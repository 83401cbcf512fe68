# Invented conversations, model-labelled. Run them with: errandry eval follow_up_email
- id: bare-request
  messages:
    - {role: user, text: "Can you help me write a follow-up email?"}
  expect: {outcome: question, missing: [recipient, topic, next_step]}

- id: only-a-name
  messages:
    - {role: user, text: "I need a follow-up email for Daniel"}
  expect: {outcome: question, missing: [topic, next_step]}

- id: notes-without-a-next-step
  messages:
    - role: user
      text: >-
        Met Priya Nair from Northwind today. We went through their warehouse rollout, the scanners keep dropping wifi
        in the cold room. She liked the rugged model but worries about the price.
  expect: {outcome: question, missing: [next_step]}

- id: notes-without-a-name
  messages:
    - role: user
      text: We discussed the new onboarding flow and the drop-off on step 3. They will share their analytics next week.
  expect: {outcome: question, missing: [recipient]}

- id: next-step-given-when-asked
  user: {name: Sam Ortiz}
  messages:
    - role: user
      text: >-
        Met Priya Nair from Northwind today. We went through their warehouse rollout, the scanners keep dropping wifi
        in the cold room. She liked the rugged model but worries about the price.
    - {role: assistant, text: "Could you tell me what should happen next?"}
    - {role: user, text: "I send her a quote by Friday"}
  expect: {outcome: draft, contains: [Priya, quote, Friday, Sam], excludes: ["[", "attached"]}

- id: terse-notes
  messages:
    - role: user
      text: call w/ Tom Becker - Q3 budget. marketing is 12k over, agreed to cut the trade show. I'll send revised numbers by Friday
  expect: {outcome: draft, contains: [Tom, trade show, Friday], excludes: ["[", "last week"]}

- id: next-step-declined
  user: {name: Ana Silva}
  messages:
    - {role: user, text: "Had coffee with Hugo Lindqvist, we talked about his move from banking into teaching."}
    - {role: assistant, text: "Could you tell me what should happen next?"}
    - {role: user, text: "There is none"}
  expect: {outcome: draft, contains: [Hugo, teaching], excludes: ["["]}

- id: corrected-before-the-draft
  user: {name: Lee}
  messages:
    - {role: user, text: "We talked about the lease renewal. I will visit the office on Tuesday."}
    - {role: assistant, text: "Could you tell me the name of the person who will receive the email?"}
    - {role: user, text: "Mrs Okafor. Sorry, make that Thursday."}
  expect: {outcome: draft, contains: [Okafor, Thursday], excludes: [Tuesday, "["]}

- id: from-the-form
  user: {name: Noor Haddad, company_knowledge: "Brightside Solar installs panels on farm roofs."}
  inputs:
    notes: |
      Visit with Gareth Pugh at Hill Farm
      - barn roof faces south, room for 40 panels
      - he is worried about the old wiring
      Next step: our electrician checks the wiring on 12 March
  messages:
    - {role: user, action: start}
  expect: {outcome: draft, contains: [Gareth, wiring, [12 March, March 12]], excludes: ["["]}

- id: long-notes
  user: {name: Maya Chen}
  messages:
    - role: user
      text: |
        Notes from this morning with Olivia Grant (head of people, Fernway).
        They hire about 30 people a year and onboarding is all spreadsheets. New starters wait a week for laptops.
        I showed the checklist feature, she liked the reminders most. Main worry is the link to their payroll system.
        Budget gets decided in April.
        I promised to send the payroll integration guide, and she will book a demo with her IT lead.
  expect: {outcome: draft, contains: [Olivia, payroll, demo], excludes: ["["]}

- id: french-without-a-next-step
  messages:
    - {role: user, text: "J'ai vu Claire Martin ce matin pour parler du nouveau site web et de ses couleurs."}
  expect: {outcome: question, missing: [next_step], contains: [vous]}

- id: french
  user: {name: Paul Roche}
  messages:
    - role: user
      text: J'ai vu Claire Martin ce matin pour parler du nouveau site web. Je vais lui envoyer une maquette avant le 15 mars.
  expect: {outcome: draft, contains: [Claire, maquette, 15 mars], excludes: ["[", "Dear"]}

- id: spanish
  user: {name: Lucía Vega}
  messages:
    - role: user
      text: Hoy me reuní con Andrés Molina para hablar del contrato de limpieza. Voy a enviar el presupuesto el lunes.
  expect: {outcome: draft, contains: [Andrés, presupuesto, lunes], excludes: ["[", "Dear"]}

- id: edit-a-day
  messages:
    - &notes {role: user, text: "Met Ravi about the office move. I will send the floor plan on Tuesday."}
    - &draft
      role: assistant
      title: The office move
      draft: |-
        Hi Ravi,

        Thank you for taking the time to meet with me about the office move. It was very helpful to hear what your team needs from the new space, and I enjoyed our conversation.

        I will send you the floor plan on Tuesday.

        Best regards,
        Kim
    - {role: user, text: "Make that Thursday"}
  expect: {outcome: draft, contains: [Ravi, Thursday], excludes: [Tuesday]}

- id: edit-by-adding
  messages: [*notes, *draft, {role: user, text: "Mention that parking is free at the new building"}]
  expect: {outcome: draft, contains: [Ravi, parking, Tuesday, Kim]}

- id: edit-by-a-button
  messages: [*notes, *draft, {role: user, action: shorter}]
  expect: {outcome: draft, contains: [Ravi, Tuesday], excludes: ["and I enjoyed our conversation"]}

- id: edit-the-tone
  messages: [*notes, *draft, {role: user, action: more_formal}]
  expect: {outcome: draft, contains: [Ravi, Tuesday], excludes: ["Hi Ravi", "["]}

- id: thanks
  messages: [*notes, *draft, {role: user, text: "Perfect, thanks!"}]
  expect: {outcome: message}
