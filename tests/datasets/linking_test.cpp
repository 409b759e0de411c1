#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

using Linking = Reading;

const std::string three_nodes = "time,a,b,c\n0,1,2,3\n";

TEST_F(Linking, DistancesGoThroughTheKernelAndTheCutoff) {
  for (const char* list : {"from,to,cost\na,b,1000\na,c,2000\n", "a b 1000\na c 2000\n",
                           "Distance (m);Source;Target\n1000;a;b\n1500;a;b\n1000;a;b\ninf;b;c\n"}) {
    EXPECT_EQ(edges_of(with(&Sources::distances, list, three_nodes, {.sigma = 1000})),
              "a>b:0.367879 ")
        << list;
  }
  EXPECT_TRUE(noted("2 repeated distance"));
  for (const char* matrix :
       {"0,1000,2000\n0,0,0\n0,0,0\n", ",a,b,c\na,0,1000,2000\nb,inf,0,\nc,NaN,inf,0\n"}) {
    EXPECT_EQ(edges_of(with(&Sources::distances, matrix, three_nodes, {.sigma = 1000})),
              "a>a:1 a>b:0.367879 b>b:1 c>c:1 ")
        << matrix;
  }
  EXPECT_TRUE(refuses([&] { with(&Sources::distances, "a,b,1\na,c,-1\n", three_nodes); },
                      {"line 2", "distance"}));
}

TEST_F(Linking, ASparseListKeepsItsLinksUnlessACutoffIsGiven) {
  const std::string roads = "from,to,cost\na,b,100\nb,c,100\nc,d,100\nd,e,100\ne,f,1600\n";
  EXPECT_EQ(edges_of(with(&Sources::distances, roads)),
            "a>b:0.939413 b>c:0.939413 c>d:0.939413 d>e:0.939413 e>f:1e-06 ");
  EXPECT_EQ(summarise(with(&Sources::distances, roads, "", {.cutoff = 0.1})).edges, 4);
  EXPECT_EQ(summarise(with(&Sources::distances, "a,b,1\nb,c,1\na,c,9\n")).edges, 2);
}

TEST_F(Linking, EqualDistancesKeepTheirEdges) {
  EXPECT_EQ(edges_of(with(&Sources::distances, "a,b,7\nb,c,7\n", three_nodes)),
            "a>b:0.367879 b>c:0.367879 ");
  EXPECT_EQ(edges_of(with(&Sources::distances, "a,b,0\nb,c,0\n", three_nodes)), "a>b:1 b>c:1 ");
  EXPECT_EQ(summarise(with(&Sources::distances, "a,b,100\nb,c,101\n", three_nodes)).edges, 2);
}

TEST_F(Linking, CoordinatesGiveNeighboursOnAPlane) {
  const std::string places = "y,name,x\n0,c,10\n0,a,0\n4,b,3\n";
  EXPECT_EQ(edges_of(with(&Sources::coordinates, places, three_nodes,
                          {.neighbours = 1, .unweighted = true})),
            "b>a:1 a>b:1 b>c:1 ");
  EXPECT_EQ(edges_of(with(&Sources::coordinates, places, three_nodes, {.radius = 5})),
            "b>a:0.367879 a>b:0.367879 ");
  EXPECT_EQ(
      summarise(with(&Sources::coordinates, "x,y\n1,1\n1,1\n1,1\n", "", {.neighbours = 1})).edges,
      3);
}

TEST_F(Linking, CoordinatesGiveNeighboursAlongGreatCircles) {
  // One degree of the equator is 111.195 km, also across the date line.
  for (const char* places : {"id,Latitude,Longitude\na,0,179.5\nb,0,-179.5\nc,0,178\n",
                             "a,0,179.5\nb,0,-179.5\nc,0,178\n", "a;179,5;0\nb;-179,5;0\nc;178;0\n",
                             "lng,lat\n179.5,0\n-179.5,0\n178,0\n"}) {
    EXPECT_EQ(edges_of(with(&Sources::coordinates, places, three_nodes,
                            {.radius = 112, .sigma = 111.19508})),
              "b>a:0.367879 a>b:0.367879 ")
        << places;
  }
}

TEST_F(Linking, BadCoordinatesAreRefusedByLine) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> faults = {
      {"a,52,13\nb,48,11\nc,50,8\n", {"--axes"}},
      {"id,lat,lon\na,1,1\nb,-118,34\nc,2,2\n", {"line 3", "latitude -118"}},
      {"id,lat,lon\na,1,1\nb,,\nc,2,2\n", {"line 3", "'b'"}},
      {"id,lat,lon\na,1,1\nb,1,2\n", {"'c'", "no coordinates"}},
      {"id,lat,lon\na,1,1\nb,1,2\nc,2,2\na,3,3\n", {"line 5", "line 2"}},
      {"id,lat,lon\na,1,1\nb,1,2\nc,2,2\nd,3,3\n", {"line 5", "--drop-unknown-nodes"}}};
  for (const auto& fault : faults)
    EXPECT_TRUE(
        refuses([&] { with(&Sources::coordinates, fault.first, three_nodes); }, fault.second));
}

TEST_F(Linking, CorrelationLooksAtTheTrainingPartAlone) {
  // For seven steps a moves with b, and against d. Then it leaps with c.
  const auto table = folder.write("s.csv",
                                  "a,b,c,d\n1,2,5,9\n2,4,5,8\n3,6,5,7\n4,,5,6\n5,10,5,5\n6,12,5,"
                                  "4\n7,14,5,3\n900,0,900,900\n0,900,0,0\n900,0,900,900\n");
  EXPECT_EQ(edges_of(prepare({.signals = table, .correlation = 2}, notes)), "b>a:1 a>b:1 ");
}

}  // namespace
}  // namespace halograph::test
