// Where the colleague has been, so that leaving a thread leads back to its place in the list.

export const trail = { list: "#/inbox", threadId: null };
