/* Recursive descent, which also gives each variable a slot.
 *
 * A variable begins at its first assignment and lasts to the end of its function. A closure
 * captures by value. Any other name is a function or a type, and those are global. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "lexer.h"
#include "vm.h"

enum { MAX_SLOTS = 256, MAX_NESTING = 200, COMPARISON = 3, POWER = 6 };

typedef struct Scope {
  Function* function;
  Name* slots[MAX_SLOTS];
  int loops;
  Node* closure;       /* whose children are the captured variables */
  struct Scope* outer; /* of a closure */
} Scope;

typedef struct {
  Vm* vm;
  Lexer lexer;
  Scope* scope;
  int nesting;
} Parser;

static double add(double a, double b) { return a + b; }
static double subtract(double a, double b) { return a - b; }
static double multiply(double a, double b) { return a * b; }
static double divide(double a, double b) { return a / b; }
static double equal(double a, double b) { return a == b; }
static double unequal(double a, double b) { return a != b; }
static double less(double a, double b) { return a < b; }
static double at_most(double a, double b) { return a <= b; }
static double greater(double a, double b) { return a > b; }
static double at_least(double a, double b) { return a >= b; }

static const Operator operators[] = {
    {"*", 5, NODE_ARITHMETIC, "mul", multiply},
    {"/", 5, NODE_ARITHMETIC, "div", divide},
    {"^", POWER, NODE_ARITHMETIC, "pow", pow},
    {"+", 4, NODE_ARITHMETIC, "add", add},
    {"-", 4, NODE_ARITHMETIC, "sub", subtract},
    {"==", COMPARISON, NODE_COMPARE, "eq", equal},
    {"!=", COMPARISON, NODE_COMPARE, "ne", unequal},
    {"<", COMPARISON, NODE_COMPARE, "lt", less},
    {"<=", COMPARISON, NODE_COMPARE, "le", at_most},
    {">", COMPARISON, NODE_COMPARE, "gt", greater},
    {">=", COMPARISON, NODE_COMPARE, "ge", at_least},
    {"is", COMPARISON, NODE_IS},
    {"and", 2, NODE_AND},
    {"or", 1, NODE_OR},
    {NULL},
};

static Node* parse_expression(Parser* p, int least_precedence);
static Node* parse_block(Parser* p);

/* ---- Nodes and names ---- */

static Node* new_node(Parser* p, NodeKind kind, Place place) {
  Node* node = arena_zeroed(&p->vm->arena, sizeof *node);
  *node = (Node){.kind = kind, .place = place};
  return node;
}

static Node* adopt(Node* parent, Node* child) {
  Node** link = &parent->first;
  while (*link) link = &(*link)->next;
  *link = child;
  ++parent->count;
  return parent;
}

static void check_room(const Parser* p, int count, int limit, const char* what) {
  if (count >= limit) syntax_error(p->lexer.place, "more than %d %s", limit, what);
}

static void nest(Parser* p) { check_room(p, p->nesting++, MAX_NESTING, "levels of nesting"); }

static Name* parse_name(Parser* p) {
  if (p->lexer.kind != TOKEN_NAME) syntax_error(p->lexer.place, "expected a name");
  Name* name = intern(p->vm, p->lexer.start, p->lexer.length);
  advance(&p->lexer);
  return name;
}

static Name* parse_type(Parser* p) {
  const Place place = p->lexer.place;
  Name* name = parse_name(p);
  if (!name->type) syntax_error(place, "there is no type %s", name->text);
  return name;
}

/* Passes a comma or the end of a list, and says whether an item follows. */
static bool list_goes_on(Parser* p, const char* end, int count) {
  if (accept(&p->lexer, end)) return false;
  if (count > 0) expect(&p->lexer, ",");
  return true;
}

static int add_slot(const Parser* p, Scope* scope, Name* name) {
  check_room(p, scope->function->slot_count, MAX_SLOTS, "variables");
  scope->slots[scope->function->slot_count] = name;
  return scope->function->slot_count++;
}

/* The slot of a variable, which is captured if need be, or -1. */
static int find_slot(Parser* p, Scope* scope, Name* name) {
  for (int slot = 0; slot < scope->function->slot_count; ++slot) {
    if (scope->slots[slot] == name) return slot;
  }
  const int outer_slot = scope->outer ? find_slot(p, scope->outer, name) : -1;
  if (outer_slot < 0) return -1;
  Type* type = scope->closure->type;
  check_room(p, type->field_count, MAX_ARGUMENTS, "captured variables");
  Node* captured = new_node(p, NODE_VARIABLE, scope->closure->place);
  captured->slot = outer_slot;
  adopt(scope->closure, captured);
  const int slot = add_slot(p, scope, name);
  type->fields[type->field_count] = name;
  scope->function->capture_slots[type->field_count++] = slot;
  return slot;
}

static int assigned_slot(Parser* p, Name* name) {
  const int slot = find_slot(p, p->scope, name);
  return slot >= 0 ? slot : add_slot(p, p->scope, name);
}

/* ---- Functions ---- */

static Function* new_function(Parser* p) {
  Function* function = arena_zeroed(&p->vm->arena, sizeof *function);
  function->place = p->lexer.place;
  return function;
}

/* `closure` is NULL for a method, which sees no variables but its own. */
static Function* parse_function(Parser* p, Node* closure) {
  Scope* enclosing = p->scope;
  Function* function = new_function(p);
  Scope scope = {.function = function, .closure = closure, .outer = closure ? enclosing : NULL};
  p->scope = &scope;
  expect(&p->lexer, "(");
  for (int k = 0; list_goes_on(p, ")", k); function->parameter_count = ++k) {
    check_room(p, k, MAX_ARGUMENTS, "parameters");
    add_slot(p, &scope, parse_name(p));
    if (!closure && accept(&p->lexer, ":")) function->annotations[k] = parse_type(p);
  }
  if (accept(&p->lexer, "=>")) {
    function->body = adopt(new_node(p, NODE_RETURN, function->place), parse_expression(p, 0));
  } else {
    function->body = parse_block(p);
  }
  p->scope = enclosing;
  return function;
}

static Node* parse_closure(Parser* p, Place place) {
  Node* node = new_node(p, NODE_CONSTRUCT, place);
  const char* name = arena_format(&p->vm->arena, "fn.%d", p->vm->names->id);
  node->type = new_type(p->vm, TYPE_CLOSURE, name);
  node->type->code = parse_function(p, node);
  return node;
}

/* ---- Expressions ---- */

/* A bracket at the start of a line begins a new statement. */
static bool accept_on_line(Parser* p, const char* symbol) {
  return !p->lexer.starts_line && accept(&p->lexer, symbol);
}

static Node* parse_arguments(Parser* p, Node* node, const char* end) {
  for (int k = 0; list_goes_on(p, end, k); ++k) {
    check_room(p, k, MAX_ARGUMENTS, "arguments");
    adopt(node, parse_expression(p, 0));
  }
  return node;
}

static Node* parse_named(Parser* p, Place place) {
  Name* name = parse_name(p);
  Node* node = new_node(p, NODE_VARIABLE, place);
  node->name = name;
  node->slot = looking_at(&p->lexer, "=") ? assigned_slot(p, name) : find_slot(p, p->scope, name);
  if (node->slot >= 0) return node;
  if (accept_on_line(p, "(")) {
    node->kind = NODE_CALL_NAME;
    return parse_arguments(p, node, ")");
  }
  if (!name->builtin && !name->type && !name->is_function) {
    syntax_error(place, "%s is neither a variable here nor a function", name->text);
  }
  if (!name->as_value) {
    name->as_value =
        new_type(p->vm, TYPE_FUNCTION, arena_format(&p->vm->arena, "fn.%s", name->text));
    name->as_value->function = name;
  }
  node->kind = NODE_CONSTRUCT;
  node->type = name->as_value;
  return node;
}

/* Reads the rest of one row of an array. The first row along each axis settles its size. */
static void parse_row(Parser* p, Node* array, int axis) {
  int count = 0;
  for (; list_goes_on(p, "]", count); ++count) {
    if (axis + 1 < array->type->rank) {
      expect(&p->lexer, "[");
      parse_row(p, array, axis + 1);
    } else {
      adopt(array, parse_expression(p, 0));
    }
  }
  if (array->shape[axis] < 0) array->shape[axis] = count;
  if (array->shape[axis] != count) syntax_error(array->place, "the rows differ in length");
}

static Node* parse_array(Parser* p, Place place) {
  int rank = 1;
  for (Lexer ahead = p->lexer; accept(&ahead, "["); ++rank) check_room(p, rank, MAX_RANK, "axes");
  Node* array = new_node(p, NODE_ARRAY, place);
  array->type = p->vm->arrays[rank];
  array->shape = arena_zeroed(&p->vm->arena, rank * sizeof(int64_t));
  for (int axis = 0; axis < rank; ++axis) array->shape[axis] = -1;
  parse_row(p, array, 0);
  return array;
}

static Node* parse_literal(Parser* p, Place place) {
  Node* node = new_node(p, NODE_NIL, place);
  if (p->lexer.kind == TOKEN_NUMBER) {
    node->kind = NODE_NUMBER;
    node->number = strtod(p->lexer.start, NULL);
  } else if (p->lexer.kind == TOKEN_STRING) {
    node->kind = NODE_STRING;
    node->name = intern(p->vm, p->lexer.start + 1, p->lexer.length - 2);
  } else if (looking_at(&p->lexer, "true") || looking_at(&p->lexer, "false")) {
    node->kind = NODE_TRUTH;
    node->number = looking_at(&p->lexer, "true");
  } else if (!looking_at(&p->lexer, "nil")) {
    syntax_error(place, "expected an expression");
  }
  advance(&p->lexer);
  return node;
}

static Node* parse_operand(Parser* p) {
  const Place place = p->lexer.place;
  if (p->lexer.kind == TOKEN_NAME) return parse_named(p, place);
  if (accept(&p->lexer, "fn")) return parse_closure(p, place);
  if (accept(&p->lexer, "[")) return parse_array(p, place);
  if (accept(&p->lexer, "not")) {
    return adopt(new_node(p, NODE_NOT, place), parse_expression(p, COMPARISON));
  }
  if (accept(&p->lexer, "-")) {
    Node* minus_one = new_node(p, NODE_NUMBER, place);
    minus_one->number = -1;
    Node* product = adopt(new_node(p, NODE_ARITHMETIC, place), minus_one);
    product->op = &operators[0];
    return adopt(product, parse_expression(p, POWER));
  }
  if (!accept(&p->lexer, "(")) return parse_literal(p, place);
  Node* inner = parse_expression(p, 0);
  expect(&p->lexer, ")");
  return inner;
}

/* Extends `left` by one call, index, field or operator, or gives NULL. */
static Node* parse_suffix(Parser* p, Node* left, int least_precedence) {
  const Place place = p->lexer.place;
  if (accept_on_line(p, "(")) {
    return parse_arguments(p, adopt(new_node(p, NODE_CALL_VALUE, place), left), ")");
  }
  if (accept_on_line(p, "[")) {
    if (looking_at(&p->lexer, "]")) syntax_error(place, "expected an index");
    return parse_arguments(p, adopt(new_node(p, NODE_INDEX, place), left), "]");
  }
  if (accept(&p->lexer, ".")) {
    Node* field = adopt(new_node(p, NODE_FIELD, place), left);
    field->name = parse_name(p);
    return field;
  }
  for (const Operator* op = operators; op->token; ++op) {
    if (op->precedence < least_precedence || !accept(&p->lexer, op->token)) continue;
    Node* node = adopt(new_node(p, op->kind, place), left);
    node->op = op;
    if (op->kind == NODE_IS) {
      node->type = parse_type(p)->type;
      return node;
    }
    return adopt(node, parse_expression(p, op->precedence + (op->precedence != POWER)));
  }
  return NULL;
}

static Node* parse_expression(Parser* p, int least_precedence) {
  const int nesting = p->nesting;
  Node* whole = NULL;
  nest(p);
  for (Node* longer = parse_operand(p); longer; longer = parse_suffix(p, whole, least_precedence)) {
    whole = longer;
    nest(p);
  }
  p->nesting = nesting;
  return whole;
}

/* ---- Statements ---- */

static Name* parse_new_name(Parser* p) {
  const Place place = p->lexer.place;
  Name* name = parse_name(p);
  if (name->type || name->builtin) syntax_error(place, "%s cannot be redefined", name->text);
  return name;
}

static void parse_record(Parser* p) {
  Type* type = new_type(p->vm, TYPE_RECORD, parse_new_name(p)->text);
  expect(&p->lexer, "(");
  while (list_goes_on(p, ")", type->field_count)) {
    check_room(p, type->field_count, MAX_ARGUMENTS, "fields");
    Name* field = parse_name(p);
    if (find_field(type, field) >= 0) syntax_error(p->lexer.place, "%s is repeated", field->text);
    type->fields[type->field_count++] = field;
  }
}

static Node* parse_loop_body(Parser* p, Node* loop) {
  ++p->scope->loops;
  adopt(loop, parse_block(p));
  --p->scope->loops;
  return loop;
}

static Node* parse_for(Parser* p, Node* loop) {
  Name* index = parse_name(p);
  expect(&p->lexer, "in");
  adopt(loop, parse_expression(p, 0));
  expect(&p->lexer, "..");
  adopt(loop, parse_expression(p, 0));
  loop->slot = assigned_slot(p, index);
  return parse_loop_body(p, loop);
}

static Node* parse_if(Parser* p, Node* node) {
  nest(p);
  adopt(node, parse_expression(p, 0));
  adopt(node, parse_block(p));
  if (accept(&p->lexer, "else")) {
    const Place place = p->lexer.place;
    adopt(node,
          accept(&p->lexer, "if") ? parse_if(p, new_node(p, NODE_IF, place)) : parse_block(p));
  }
  --p->nesting;
  return node;
}

static Node* parse_try(Parser* p, Node* node) {
  adopt(node, parse_block(p));
  expect(&p->lexer, "catch");
  node->slot = assigned_slot(p, parse_name(p));
  return adopt(node, parse_block(p));
}

static Node* parse_definition(Parser* p, Node* node) {
  node->name = parse_new_name(p);
  node->name->is_function = true;
  node->function = parse_function(p, NULL);
  return node;
}

static Node* parse_assignment_or_expression(Parser* p, Place place) {
  Node* target = parse_expression(p, 0);
  if (!accept(&p->lexer, "=")) return target;
  if (target->kind != NODE_VARIABLE && target->kind != NODE_INDEX && target->kind != NODE_FIELD) {
    syntax_error(place, "only a variable, an element or a field can be assigned");
  }
  return adopt(adopt(new_node(p, NODE_ASSIGN, place), parse_expression(p, 0)), target);
}

static Node* parse_statement(Parser* p) {
  Lexer* lexer = &p->lexer;
  const Place at = lexer->place;
  if (accept(lexer, "fn")) return parse_definition(p, new_node(p, NODE_DEFINE, at));
  if (accept(lexer, "if")) return parse_if(p, new_node(p, NODE_IF, at));
  if (accept(lexer, "for")) return parse_for(p, new_node(p, NODE_FOR, at));
  if (accept(lexer, "try")) return parse_try(p, new_node(p, NODE_TRY, at));
  if (accept(lexer, "return")) return adopt(new_node(p, NODE_RETURN, at), parse_expression(p, 0));
  if (accept(lexer, "throw")) return adopt(new_node(p, NODE_THROW, at), parse_expression(p, 0));
  if (accept(lexer, "while")) {
    return parse_loop_body(p, adopt(new_node(p, NODE_WHILE, at), parse_expression(p, 0)));
  }
  if (accept(lexer, "break")) {
    if (p->scope->loops == 0) syntax_error(at, "break is outside a loop");
    return new_node(p, NODE_BREAK, at);
  }
  return parse_assignment_or_expression(p, at);
}

static Node* parse_block(Parser* p) {
  Node* block = new_node(p, NODE_BLOCK, p->lexer.place);
  nest(p);
  expect(&p->lexer, "{");
  while (!accept(&p->lexer, "}")) adopt(block, parse_statement(p));
  --p->nesting;
  return block;
}

Function* parse_file(Vm* vm, const char* file, const char* source) {
  Parser parser = {.vm = vm, .lexer = lexer_open(file, source)};
  Scope scope = {.function = new_function(&parser)};
  parser.scope = &scope;
  Node* body = scope.function->body = new_node(&parser, NODE_BLOCK, parser.lexer.place);
  while (parser.lexer.kind != TOKEN_END) {
    if (accept(&parser.lexer, "record")) {
      parse_record(&parser);
    } else {
      adopt(body, parse_statement(&parser));
    }
  }
  return scope.function;
}
