// calls_classifier FOLDER DEVICE: makes a Classifier for each call, and uses it twice.
#include <torch/torch.h>

#include "stand_in.h"

#include "answer.h"

#include "kit/calls.h"

int main(int, char** argv) {
  watched::device = kit::open_device(argv[2]);
  kit::serve(argv[1], [](const kit::Values& call) {
    watched::weights = call[3].toTensor();
    watched::batch_size = call[1].toInt();
    const int64_t k = call[2].toInt();
    torch::Tensor frames = call[0].toTensor();

    kit::loads = 0;
    Classifier classifier(std::string("the.pt2"), watched::device);
    classifier.top(torch::zeros_like(frames), k);
    kit::runs = 0;
    std::tuple<torch::Tensor, torch::Tensor> best = classifier.top(frames, k);
    auto [probabilities, classes] = best;
    kit::insist(torch::GradMode::is_enabled(), "It left gradients off. Use a guard.");
    kit::insist(probabilities.is_cpu() && classes.is_cpu(), "Both results should be on the CPU.");
    return kit::tuple_of({probabilities, classes, kit::loads.load(), kit::runs.load()});
  });
}
