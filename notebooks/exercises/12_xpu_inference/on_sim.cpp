// The learner's whole program follows this, and so runs on the stand-in.
#include <torch/torch.h>

#include "stand_in.h"

namespace watched {

const bool is_ready = [] {
  package = "out/resnet50.pt2";
  device = kit::open_device("sim:1");
  weights = torch::zeros({3 * 14 * 16, 1000});
  shows_a_pixel = true;
  return true;
}();

}  // namespace watched
