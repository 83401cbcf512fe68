- id: proposes
  user: {name: Ada, timezone: Europe/Paris, language: en}
  now: 2031-03-05T09:30:00+01:00
  summary: The resident has lived here for a year.
  messages:
    - {role: event, text: The water is off today., reply: false}
    - {role: agent, text: "This is Ben from the office."}
    - {role: user, text: "Flat 4B needs a plumber on 7 March.", created_at: 2031-03-05T09:29:00+01:00}
  expect:
    outcome: approval
    tool: send_worker
    arguments: {flat: 4B}
    facts: {visit: 2031-03-07, trade: {any_of: [plumber, electrician]}, budget: null}
  x-note: Any field that begins with x- is the author's own.
- id: writes
  now: 2031-03-05T09:30:00+01:00
  messages:
    - {role: user, text: "Flat 4B needs a plumber on 7 March."}
    - {role: assistant, text: "I will ask.", tool: send_worker, arguments: {flat: 4B, visit: 2031-03-07}}
    - {role: tool, status: waiting}
    - {role: tool, tool: send_worker, text: "Booked as job 81."}
  expect:
    outcome: draft
    data: {urgent: false}
    language: en
    draft: {contains: [Example Homes], excludes: [Maisons]}
