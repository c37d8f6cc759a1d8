// TF_InitGraph: a pass that turns Softmax(AddV2(a, b)) into ToyAddSoftmax(a, b).
#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tensorflow/c/experimental/grappler/grappler.h"
#include "tensorflow/core/framework/graph.pb.h"
#include "toy.h"

namespace {

using tensorflow::GraphDef;
using tensorflow::NodeDef;
using Names = std::set<std::string>;

// An input is "name", or "name:1" for a later output, or "^name" for order without data.
std::string node_of(const std::string& input) {
  std::string name = input.substr(0, input.find(':'));
  return name[0] == '^' ? name.substr(1) : name;
}

bool is_ours(const NodeDef& node, const std::string& op) {
  return node.op() == op && node.attr().at("T").type() == tensorflow::DT_FLOAT &&
         node.device().find(std::string(kDevice) + ":") != std::string::npos;
}

// The nodes that the caller feeds or fetches by name.
Names nodes_to_preserve(const TF_GrapplerItem* item, TF_Status* status) {
  int count = 0;
  size_t bytes = 0;
  TF_GetNodesToPreserveListSize(item, &count, &bytes, status);
  std::vector<char*> starts(count);
  std::vector<size_t> lengths(count);
  std::vector<char> storage(bytes);
  TF_GetNodesToPreserveList(item, starts.data(), lengths.data(), count, storage.data(), bytes,
                            status);
  Names names;
  for (int i = 0; i < count; ++i) names.emplace(starts[i], lengths[i]);
  return names;
}

void fuse(GraphDef& graph, const Names& preserved) {
  std::map<std::string, const NodeDef*> nodes;
  std::map<std::string, int> readers;
  for (const NodeDef& node : graph.node()) {
    nodes[node.name()] = &node;
    for (const std::string& input : node.input()) ++readers[node_of(input)];
  }

  Names absorbed;
  // [fuse]
  for (NodeDef& softmax : *graph.mutable_node()) {
    if (!is_ours(softmax, "Softmax")) continue;  // that op, in float32, on TOY
    const NodeDef* add = nodes[node_of(softmax.input(0))];
    if (!add || !is_ours(*add, "AddV2")) continue;
    if (readers[add->name()] > 1 || preserved.count(add->name())) continue;

    // The softmax keeps its name, so its readers need no change. "^" inputs must come last.
    auto inputs = add->input();
    inputs.Add(softmax.input().begin() + 1, softmax.input().end());
    *softmax.mutable_input() = inputs;
    softmax.set_op(kFusedOp);
    absorbed.insert(add->name());
  }
  // [/fuse]

  for (int i = graph.node_size() - 1; i >= 0; --i) {
    if (absorbed.count(graph.node(i).name())) graph.mutable_node()->DeleteSubrange(i, 1);
  }
}

void optimize(void*, const TF_Buffer* in, const TF_GrapplerItem* item, TF_Buffer* out,
              TF_Status* status) {
  GraphDef graph;
  if (!graph.ParseFromArray(in->data, in->length)) {
    return TF_SetStatus(status, TF_INVALID_ARGUMENT, "TOY cannot parse the graph");
  }
  Names preserved = nodes_to_preserve(item, status);
  if (TF_GetCode(status) != TF_OK) return;
  fuse(graph, preserved);

  out->length = graph.ByteSizeLong();
  void* bytes = std::malloc(out->length);
  graph.SerializeToArray(bytes, out->length);
  out->data = bytes;
  out->data_deallocator = [](void* data, size_t) { std::free(data); };
}

}  // namespace

void TF_InitGraph(TP_OptimizerRegistrationParams* params, TF_Status*) {
  params->struct_size = TP_OPTIMIZER_REGISTRATION_PARAMS_STRUCT_SIZE;
  params->optimizer->struct_size = TP_OPTIMIZER_STRUCT_SIZE;
  params->optimizer_configs->struct_size = TP_OPTIMIZER_CONFIGS_STRUCT_SIZE;
  // [init]
  params->device_type = kDevice;
  params->optimizer->optimize_func = optimize;  // a GraphDef's bytes in, and another's out
  // These would put ops on TOY that it has no kernel for, such as AddN for a + b + c.
  params->optimizer_configs->arithmetic_optimization = TF_TriState_Off;
  params->optimizer_configs->constant_folding = TF_TriState_Off;
  // [/init]
}
