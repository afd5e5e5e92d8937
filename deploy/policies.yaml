# The rules that a CRD's schema cannot express.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-vpc-in-use}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [nimbus.dev], apiVersions: ["*"], resources: [vpcs], operations: [DELETE]}
  validations:
    - expression: oldObject.?status.?attachments.orValue(0) == 0
      messageExpression: >-
        'status.attachments: VPC ' + oldObject.metadata.name + ' still has '
        + string(oldObject.status.attachments) + ' Machines; delete their VPCAttachments first'
    - expression: oldObject.?status.?clusters.orValue([]).size() == 0
      messageExpression: >-
        'status.clusters: Cluster ' + oldObject.status.clusters[0] + ' is in this VPC; delete it first'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-vpc-in-use}
spec: {policyName: nimbus-vpc-in-use, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-prefixes-in-use}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [nimbus.dev], apiVersions: ["*"], resources: [vpcs], operations: [UPDATE]}
  variables:
    - name: lost
      expression: >-
        oldObject.spec.?vpcPrefixes.orValue([]).filter(old,
        oldObject.?status.?vpcPrefixes.orValue([]).exists(state,
        state.name == old.name && state.status == 'STATUS_ALLOCATED')
        && !(old in object.spec.?vpcPrefixes.orValue([])))
  validations:
    - expression: variables.lost.size() == 0
      messageExpression: >-
        "spec.vpcPrefixes: a Cluster uses '" + variables.lost[0].name + "'; leave it as it is"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-prefixes-in-use}
spec: {policyName: nimbus-prefixes-in-use, validationActions: [Deny]}
---
# A DPU's object is the record of who holds what, so a slip there could give an address two owners.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-dpu-writers}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [nimbus.dev]
        apiVersions: ["*"]
        resources: [dpus, dpus/status]
        operations: [UPDATE]
  validations:
    - expression: >-
        object.spec == oldObject.spec
        || request.userInfo.username == 'system:serviceaccount:nimbus-system:nimbus-controller'
      message: "spec: only the controller writes a DPU; change its Machine or attachments instead"
    - expression: >-
        request.?subResource.orValue('') != 'status'
        || request.userInfo.username == 'nimbus:dpu:' + object.metadata.name
      message: "status: only this DPU's operator writes it; to give up on the DPU, delete the object"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-dpu-writers}
spec: {policyName: nimbus-dpu-writers, validationActions: [Deny]}
---
# DPUs fetch a RuleSet once, and trust its name from then on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nimbus-rule-set-writers}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [nimbus.dev]
        apiVersions: ["*"]
        resources: [rulesets]
        operations: [CREATE, UPDATE]
  validations:
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:nimbus-system:nimbus-controller'
      message: "only the controller writes a RuleSet; change its FirewallPolicy instead"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nimbus-rule-set-writers}
spec: {policyName: nimbus-rule-set-writers, validationActions: [Deny]}
