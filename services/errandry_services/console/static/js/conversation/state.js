export const useConversation = () => ({});
