// What each role of a message is called.

export const SPEAKERS = { user: "User", assistant: "Assistant", tool: "Tool", event: "Backend", agent: "Colleague" };
