// TF_InitGraph: a pass that turns Softmax(AddV2(a, b)) into ToyAddSoftmax(a, b).
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include "parts.h"
#include "tensorflow/c/experimental/grappler/grappler.h"
#include "tensorflow/core/framework/graph.pb.h"

namespace {

using tensorflow::GraphDef;
using tensorflow::NodeDef;
using Names = std::set<std::string>;

// [fuse]
void fuse_add_softmax(Graph& graph) {
  for (Node& softmax : graph.nodes) {
    if (!softmax.is_on_toy("Softmax")) continue;
    const Node& add = graph.source(softmax.inputs[0]);
    if (add.is_on_toy("AddV2") && add.users == 1) graph.replace(softmax, kFusedOp, add.inputs);
  }
}
// [/fuse]

bool is_float_on_toy(const NodeDef& node) {
  auto dtype = node.attr().find("T");
  return dtype != node.attr().end() && dtype->second.type() == tensorflow::DT_FLOAT &&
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

Graph read(const GraphDef& definition, const Names& preserved) {
  Graph graph;
  for (const NodeDef& original : definition.node()) {
    Node node;
    node.name = original.name();
    node.op = original.op();
    node.users = preserved.count(node.name);
    node.float_on_toy = is_float_on_toy(original);
    for (const std::string& input : original.input()) {
      // "name:0" is "name", and one spelling lets a fusion compare inputs.
      if (input[0] == '^') node.after.push_back(input.substr(1));
      else node.inputs.push_back(input.substr(0, input.find(":0")));
    }
    graph.places[node.name] = graph.nodes.size();
    graph.nodes.push_back(node);
  }
  for (const Node& node : graph.nodes) {
    for (const std::string& input : node.inputs) ++graph.source(input).users;
    for (const std::string& name : node.after) ++graph.source(name).users;
  }
  return graph;
}

void write(const Graph& graph, GraphDef& definition) {
  for (int i = definition.node_size() - 1; i >= 0; --i) {
    const Node& node = graph.nodes.at(i);
    NodeDef& written = *definition.mutable_node(i);
    written.set_op(node.op);
    written.clear_input();
    for (const std::string& input : node.inputs) written.add_input(input);
    for (const std::string& name : node.after) written.add_input("^" + name);  // these come last
    if (node.dropped) definition.mutable_node()->DeleteSubrange(i, 1);
  }
}

void optimize(void*, const TF_Buffer* in, const TF_GrapplerItem* item, TF_Buffer* out,
              TF_Status* status) {
  GraphDef definition;
  if (!definition.ParseFromArray(in->data, in->length)) {
    return TF_SetStatus(status, TF_INVALID_ARGUMENT, "TOY cannot parse the graph");
  }
  Names preserved = nodes_to_preserve(item, status);
  if (TF_GetCode(status) != TF_OK) return;
  try {
    Graph graph = read(definition, preserved);
    fuse_add_softmax(graph);
    if (add_my_fusions) add_my_fusions(graph);
    write(graph, definition);
  } catch (const std::exception& error) {  // no exception may cross a C interface
    return TF_SetStatus(status, TF_INTERNAL, error.what());
  }

  out->length = definition.ByteSizeLong();
  void* bytes = std::malloc(out->length);
  definition.SerializeToArray(bytes, out->length);
  out->data = bytes;
  out->data_deallocator = [](void* data, size_t) { std::free(data); };
}

}  // namespace

Node& Graph::source(const std::string& input) {
  return nodes[places.at(input.substr(0, input.find(':')))];
}

void Graph::replace(Node& node, const std::string& op, std::vector<std::string> inputs) {
  node.op = op;
  node.inputs.swap(inputs);
  for (const std::string& input : node.inputs) ++source(input).users;
  for (const std::string& input : inputs) {
    Node& old = source(input);
    if (--old.users > 0) continue;
    old.dropped = true;
    old.float_on_toy = false;
    for (const std::string& its_input : old.inputs) --source(its_input).users;
    node.after.insert(node.after.end(), old.after.begin(), old.after.end());
  }
}

void TF_InitGraph(TP_OptimizerRegistrationParams* params, TF_Status*) {
  params->struct_size = TP_OPTIMIZER_REGISTRATION_PARAMS_STRUCT_SIZE;
  params->optimizer->struct_size = TP_OPTIMIZER_STRUCT_SIZE;
  params->optimizer_configs->struct_size = TP_OPTIMIZER_CONFIGS_STRUCT_SIZE;
  params->device_type = kDevice;
  params->optimizer->optimize_func = optimize;  // a GraphDef's bytes in, and another's out
  // These would put ops on TOY that it has no kernel for, such as AddN for a + b + c.
  params->optimizer_configs->arithmetic_optimization = TF_TriState_Off;
  params->optimizer_configs->constant_folding = TF_TriState_Off;
}
