#pragma once
#include "types.h"

inline void generate(Decoder& model, Tokens& tokens, const Settings& settings) {
  const int64_t given = std::ssize(tokens);
  TORCH_CHECK_VALUE(given > model.length, "there are no new tokens to read");
  TORCH_CHECK_VALUE(given < model.context, "the conversation has ", given,
                    " tokens, which leaves no room in a context of ", model.context);
  for (int64_t id : tokens) {
    TORCH_CHECK_VALUE(0 <= id && id < model.vocabulary, "there is no token with the id ", id);
  }
  auto unread = torch::tensor(tokens).slice(0, model.length).to(model.device);
  for (int64_t made = 0; made < std::min(settings.most, model.context - given); ++made) {
    torch::Tensor scores;
    for (const auto& ids : unread.split(settings.chunk)) scores = model.read(ids);
    unread = settings.pick(scores);   // it stays on the device, for the next read
    tokens.push_back(unread.item<int64_t>());
    if (tokens.back() == model.end_token) return;
    settings.emit(tokens.back());
  }
}
