# Invented conversations, model-labelled. Run them with: errandry eval meeting_recap
- id: bare-request
  messages:
    - {role: user, text: "I need a recap of my meeting"}
  expect: {outcome: question, missing: [participants, decisions, next_steps]}

- id: nobody-named
  messages:
    - {role: user, text: "We decided to drop the paper catalogue. The design team will update the website by June."}
  expect: {outcome: question, missing: [participants]}

- id: nothing-decided-yet
  messages:
    - {role: user, text: "Stand-up with Ines and Marco. Marco will fix the login bug tomorrow."}
  expect: {outcome: question, missing: [decisions]}

- id: whole-notes
  messages:
    - role: user
      text: >-
        Planning meeting with Ines, Marco and Yuki. We agreed to move the launch to 3 May and to drop the dark theme.
        Marco will tell the customers, Yuki will update the roadmap.
  expect: {outcome: draft, contains: [Ines, Marco, Yuki, [3 May, May 3], roadmap], excludes: ["["]}

- id: labelled-lines
  inputs:
    notes: |
      Participants: Amara, Joel, Petra
      Decisions: hire one more nurse; keep the clinic open on Saturdays
      Next steps: Joel posts the job advert, Petra writes the new rota
  messages:
    - {role: user, action: start}
  expect: {outcome: draft, contains: [Amara, nurse, Saturday, rota], excludes: ["["]}

- id: no-decision
  messages:
    - {role: user, text: "Stand-up with Ines and Marco. Marco will fix the login bug tomorrow."}
    - {role: assistant, text: "Could you tell me what was decided or agreed?"}
    - {role: user, text: "Nothing, really"}
  expect: {outcome: draft, contains: [Ines, login], excludes: ["["]}

- id: participants-given-when-asked
  messages:
    - {role: user, text: "We decided to drop the paper catalogue. The design team will update the website by June."}
    - {role: assistant, text: "Could you tell me the names of the people who were at the meeting?"}
    - {role: user, text: "Ben, Carla and me"}
  user: {name: Dev}
  expect: {outcome: draft, contains: [Ben, Carla, catalog, June], excludes: ["["]}

- id: french
  messages:
    - role: user
      text: Réunion avec Léa et Karim. Nous avons décidé de repousser le salon à septembre. Karim va prévenir les exposants.
  expect: {outcome: draft, contains: [Léa, Karim, septembre], excludes: ["["]}

- id: edit-a-name
  messages:
    - {role: user, text: "With Ines and Marco. We agreed to launch on 3 May. Marco will tell the customers."}
    - role: assistant
      title: Launch date
      draft: "Participants: Ines, Marco\n\nDecisions:\n- Launch on 3 May\n\nNext steps:\n- Marco tells the customers"
    - {role: user, text: "Replace Marco with Marcus"}
  expect: {outcome: draft, contains: [Marcus, Ines], excludes: [Marco]}
