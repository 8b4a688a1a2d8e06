// Tumbles bodies and a chain in a turning box. Arguments: BODIES ROUND_EVERY LINKS STEPS
#include <Box2D/Box2D.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

static b2Body *add_body(b2World &world, b2BodyType type, float x, float y) {
    b2BodyDef definition;
    definition.type = type;
    definition.position.Set(x, y);
    return world.CreateBody(&definition);
}

static void add_box(b2Body *body, float width, float height, b2Vec2 centre = b2Vec2_zero) {
    b2PolygonShape shape;
    shape.SetAsBox(width, height, centre, 0);
    body->CreateFixture(&shape, 1);
}

int main(int argc, char **argv) {
    if (argc != 5) return std::fprintf(stderr, "usage: %s BODIES ROUND_EVERY LINKS STEPS\n", argv[0]), 2;
    int bodies = std::atoi(argv[1]), round_every = std::atoi(argv[2]), links = std::atoi(argv[3]);
    b2World world(b2Vec2(0, -10));
    b2Body *last = add_body(world, b2_kinematicBody, 0, 0);
    for (float side : {-10.f, 10.f}) {
        add_box(last, 0.5f, 10, b2Vec2(side, 0));
        add_box(last, 10, 0.5f, b2Vec2(0, side));
    }
    last->SetAngularVelocity(0.3f);
    for (int i = 0; i < links; i++) {
        b2Body *link = add_body(world, b2_dynamicBody, 0.2f * i + 0.1f, 8);
        add_box(link, 0.1f, 0.05f);
        b2RevoluteJointDef joint;
        joint.Initialize(last, link, b2Vec2(0.2f * i, 8));
        world.CreateJoint(&joint);
        last = link;
    }
    b2CircleShape ball;
    ball.m_radius = 0.2f;
    for (int i = 0; i < bodies; i++) {
        b2Body *body = add_body(world, b2_dynamicBody, i % 31 * 0.55f - 8, i / 31 * 0.55f - 8);
        if (i % round_every) add_box(body, 0.2f, 0.15f);
        else body->CreateFixture(&ball, 1);
    }
    for (int steps = std::atoi(argv[4]); steps > 0; steps--) world.Step(1 / 60.f, 8, 3);
    double checksum = 0;
    for (b2Body *body = world.GetBodyList(); body; body = body->GetNext()) checksum += body->GetPosition().Length();
    std::printf("checksum %.6f\n", checksum);
}
