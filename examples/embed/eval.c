/* The interpreter: walks the tree, and keeps every object that it needs in the stack. */
#include <inttypes.h>

#include "derivative.h"
#include "vm.h"

/* The spare slots are for those who push a few values without asking. */
enum { MAX_DEPTH = 4000, SPARE_SLOTS = 2 * MAX_ARGUMENTS };

typedef enum { FLOW_FAILED, FLOW_NEXT, FLOW_BREAK, FLOW_RETURN } Flow;

static bool eval(Vm* vm, Object** slots, const Node* node);
static Flow execute(Vm* vm, Object** slots, const Node* node);

static bool has_room(Vm* vm, int slots) {
  const Heap* heap = &vm->heap;
  if (vm->depth < MAX_DEPTH && heap->top - heap->stack + slots + SPARE_SLOTS < STACK_SLOTS) {
    return true;
  }
  return raise_error(vm, "the stack overflowed");
}

/* ---- Numbers and truths, which are boxed only when they must be ---- */

static bool eval_typed(Vm* vm, Object** slots, const Node* node, const Type* type) {
  if (!eval(vm, slots, node)) return false;
  vm->place = node->place;
  return expect_type(vm, vm->heap.top[-1], type);
}

static bool eval_number(Vm* vm, Object** slots, const Node* node, double* number);

static bool apply_operator(Vm* vm, Object** slots, const Node* node, double* result) {
  double left = 0;
  double right = 0;
  ++vm->depth;
  const bool ok = eval_number(vm, slots, node->first, &left) &&
                  eval_number(vm, slots, node->first->next, &right);
  --vm->depth;
  *result = node->op->apply(left, right);
  return ok;
}

static bool eval_number(Vm* vm, Object** slots, const Node* node, double* number) {
  if (node->kind == NODE_ARITHMETIC) return apply_operator(vm, slots, node, number);
  if (node->kind != NODE_NUMBER && !eval_typed(vm, slots, node, vm->num)) return false;
  *number = node->kind == NODE_NUMBER ? node->number : *number_in(pop(vm));
  return true;
}

static bool eval_index(Vm* vm, Object** slots, const Node* node, int64_t* index) {
  double number = 0;
  if (!eval_number(vm, slots, node, &number)) return false;
  vm->place = node->place;
  return to_index(vm, number, index);
}

static bool eval_truth(Vm* vm, Object** slots, const Node* node, bool* truth) {
  if (!eval_typed(vm, slots, node, vm->boolean)) return false;
  *truth = *truth_in(pop(vm));
  return true;
}

static bool eval_test(Vm* vm, Object** slots, const Node* node) {
  double number = node->number;
  bool truth = false;
  if (node->kind == NODE_IS) {
    if (!eval(vm, slots, node->first)) return false;
    truth = type_of(vm, pop(vm)) == node->type;
  } else if (node->kind == NODE_COMPARE || node->kind == NODE_TRUTH) {
    if (node->op && !apply_operator(vm, slots, node, &number)) return false;
    truth = number != 0;
  } else {
    if (!eval_truth(vm, slots, node->first, &truth)) return false;
    if (node->kind == NODE_NOT) {
      truth = !truth;
    } else if (truth == (node->kind == NODE_AND)) {
      return eval_typed(vm, slots, node->first->next, vm->boolean);
    }
  }
  Object* box = heap_allocate(&vm->heap, vm->boolean, sizeof(Box));
  if (box) *truth_in(box) = truth;
  return push_new(vm, box);
}

/* ---- Arrays and records ---- */

static bool eval_array(Vm* vm, Object** slots, const Node* node) {
  if (!push_new(vm, heap_allocate_array(&vm->heap, node->type, node->shape))) return false;
  int64_t offset = 0;
  for (const Node* element = node->first; element; element = element->next) {
    double number = 0;
    if (!eval_number(vm, slots, element, &number)) return false;
    elements_in(vm->heap.top[-1])[offset++] = number;
  }
  return true;
}

/* The address holds until the next allocation. NULL after an exception. */
static double* locate_element(Vm* vm, Object** slots, const Node* node) {
  if (!eval_typed(vm, slots, node->first, vm->arrays[node->count - 1])) return NULL;
  uint64_t offset = 0;
  int axis = 0;
  for (const Node* child = node->first->next; child; child = child->next, ++axis) {
    int64_t index = 0;
    if (!eval_index(vm, slots, child, &index)) return NULL;
    const int64_t size = shape_in(vm->heap.top[-1])[axis];
    if (index < 0 || index >= size) {
      raise_error(vm, "index %" PRId64 " is out of bounds for size %" PRId64, index, size);
      return NULL;
    }
    offset = offset * (uint64_t)size + (uint64_t)index;
  }
  return elements_in(pop(vm)) + offset;
}

static Object** locate_field(Vm* vm, Object** slots, const Node* node) {
  if (!eval(vm, slots, node->first)) return NULL;
  Object* record = pop(vm);
  const Type* type = type_of(vm, record);
  const int field = find_field(type, node->name);
  if (field >= 0) return &fields_in(record)[field];
  vm->place = node->place;
  raise_error(vm, "%s has no field %s", type->name, node->name->text);
  return NULL;
}

static bool construct(Vm* vm, Type* type, Object** call) {
  for (int k = 1; k <= type->field_count; ++k) {
    if (!push_owned(vm, call[k])) return false;
    call[k] = pop(vm);
  }
  const size_t bytes = sizeof(Record) + type->field_count * sizeof(Object*);
  if (!push_new(vm, heap_allocate(&vm->heap, type, bytes))) return false;
  call[0] = pop(vm);
  for (int k = 0; k < type->field_count; ++k) fields_in(call[0])[k] = call[k + 1];
  return true;
}

/* ---- Calls ---- */

bool call_function(Vm* vm, const Function* function, Object** call) {
  Object** slots = call + 1;
  if (!has_room(vm, function->slot_count) || !check_interrupt(vm)) return false;
  while (vm->heap.top < slots + function->slot_count) push(vm, NULL);
  for (int k = 0; call[0] && k < call[0]->type->field_count; ++k) {
    slots[function->capture_slots[k]] = fields_in(call[0])[k];
  }
  call[0] = NULL;
  return execute(vm, slots, function->body) != FLOW_FAILED;
}

static bool call_name(Vm* vm, const Name* name, Object** call, int count) {
  const Builtin* builtin = name->builtin;
  call[0] = NULL;
  if (builtin && takes(builtin, count)) return call_builtin(vm, builtin, call, count);
  if (constructs(name, count)) return construct(vm, name->type, call);
  Type* types[MAX_ARGUMENTS];
  for (int k = 0; k < count; ++k) types[k] = type_of(vm, call[k + 1]);
  Function* method = NULL;
  if (!find_method(vm, name, types, count, &method)) return false;
  if (!method) return raise_error(vm, "no method of %s takes these arguments", name->text);
  return call_function(vm, method, call);
}

static bool call_value(Vm* vm, Object** call, int count) {
  const Type* type = type_of(vm, call[0]);
  if (type->function) return call_name(vm, type->function, call, count);
  if (type->code && type->code->parameter_count == count) {
    return call_function(vm, type->code, call);
  }
  if (type == vm->pullback && count == 1) return pull_back(vm, call);
  return raise_error(vm, "%s cannot be called with %d argument(s)", type->name, count);
}

static bool eval_call(Vm* vm, Object** slots, const Node* node) {
  Object** call = vm->heap.top;
  if (node->kind != NODE_CALL_VALUE) push(vm, NULL);
  for (const Node* child = node->first; child; child = child->next) {
    if (!eval(vm, slots, child)) return false;
  }
  vm->place = node->place;
  const bool ok = node->kind == NODE_CONSTRUCT   ? construct(vm, node->type, call)
                  : node->kind == NODE_CALL_NAME ? call_name(vm, node->name, call, node->count)
                                                 : call_value(vm, call, node->count - 1);
  vm->heap.top = call + 1;
  return ok;
}

/* ---- Expressions, which push their value ---- */

static bool eval_by_kind(Vm* vm, Object** slots, const Node* node) {
  switch (node->kind) {
    case NODE_NIL:
    case NODE_VARIABLE:
      push(vm, node->kind == NODE_NIL ? NULL : slots[node->slot]);
      return true;
    case NODE_NUMBER:
    case NODE_ARITHMETIC: {
      double number = 0;
      return eval_number(vm, slots, node, &number) && push_number(vm, number);
    }
    case NODE_STRING:
      return push_string(vm, node->name->text);
    case NODE_ARRAY:
      return eval_array(vm, slots, node);
    case NODE_INDEX: {
      const double* element = locate_element(vm, slots, node);
      return element && push_number(vm, *element);
    }
    case NODE_FIELD: {
      Object** field = locate_field(vm, slots, node);
      if (field) push(vm, *field);
      return field != NULL;
    }
    case NODE_CONSTRUCT:
    case NODE_CALL_NAME:
    case NODE_CALL_VALUE:
      return eval_call(vm, slots, node);
    default:
      return eval_test(vm, slots, node);
  }
}

static bool eval(Vm* vm, Object** slots, const Node* node) {
  ++vm->depth;
  const bool ok = has_room(vm, 0) && eval_by_kind(vm, slots, node);
  --vm->depth;
  return ok;
}

/* ---- Statements ---- */

static bool assign(Vm* vm, Object** slots, const Node* value, const Node* target) {
  if (target->kind == NODE_INDEX) {
    double number = 0;
    if (!eval_number(vm, slots, value, &number)) return false;
    double* element = locate_element(vm, slots, target);
    if (element) *element = number;
    return element != NULL;
  }
  if (!eval(vm, slots, value)) return false;
  if (target->kind == NODE_FIELD && !push_owned(vm, pop(vm))) return false;
  Object** home =
      target->kind == NODE_FIELD ? locate_field(vm, slots, target) : &slots[target->slot];
  if (home) *home = pop(vm);
  return home != NULL;
}

static Flow execute_while(Vm* vm, Object** slots, const Node* node) {
  Flow flow = FLOW_NEXT;
  while (flow == FLOW_NEXT) {
    bool again = false;
    if (!check_interrupt(vm) || !eval_truth(vm, slots, node->first, &again)) return FLOW_FAILED;
    flow = again ? execute(vm, slots, node->first->next) : FLOW_BREAK;
  }
  return flow == FLOW_BREAK ? FLOW_NEXT : flow;
}

static Flow execute_for(Vm* vm, Object** slots, const Node* node) {
  int64_t low = 0;
  int64_t high = 0;
  if (!eval_index(vm, slots, node->first, &low)) return FLOW_FAILED;
  if (!eval_index(vm, slots, node->first->next, &high)) return FLOW_FAILED;
  Flow flow = FLOW_NEXT;
  for (int64_t i = low; i < high && flow == FLOW_NEXT; ++i) {
    if (!check_interrupt(vm) || !push_number(vm, (double)i)) return FLOW_FAILED;
    slots[node->slot] = pop(vm);
    flow = execute(vm, slots, node->first->next->next);
  }
  return flow == FLOW_BREAK ? FLOW_NEXT : flow;
}

static Flow execute_by_kind(Vm* vm, Object** slots, const Node* node) {
  const Node* first = node->first;
  Flow flow = FLOW_NEXT;
  bool truth = false;
  switch (node->kind) {
    case NODE_BLOCK:
      for (; first && flow == FLOW_NEXT; first = first->next) flow = execute(vm, slots, first);
      return flow;
    case NODE_ASSIGN:
      return assign(vm, slots, first, first->next) ? FLOW_NEXT : FLOW_FAILED;
    case NODE_IF:
      if (!eval_truth(vm, slots, first, &truth)) return FLOW_FAILED;
      first = truth ? first->next : first->next->next;
      return first ? execute(vm, slots, first) : FLOW_NEXT;
    case NODE_WHILE:
      return execute_while(vm, slots, node);
    case NODE_FOR:
      return execute_for(vm, slots, node);
    case NODE_BREAK:
      return FLOW_BREAK;
    case NODE_RETURN:
      if (!eval(vm, slots, first)) return FLOW_FAILED;
      slots[-1] = pop(vm);
      return FLOW_RETURN;
    case NODE_THROW:
      if (eval(vm, slots, first)) RAISED(vm) = pop(vm);
      return FLOW_FAILED;
    case NODE_TRY:
      flow = execute(vm, slots, first);
      if (flow != FLOW_FAILED) return flow;
      slots[node->slot] = take_raised(vm);
      return execute(vm, slots, first->next);
    case NODE_DEFINE:
      define_method(vm, node->name, node->function);
      return FLOW_NEXT;
    default:
      return eval(vm, slots, node) ? FLOW_NEXT : FLOW_FAILED;
  }
}

static Flow execute(Vm* vm, Object** slots, const Node* node) {
  Object** top = vm->heap.top;
  vm->place = node->place;
  ++vm->depth;
  const Flow flow = execute_by_kind(vm, slots, node);
  --vm->depth;
  vm->heap.top = top;
  return flow;
}
